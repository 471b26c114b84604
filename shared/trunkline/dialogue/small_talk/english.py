"""Small talk in English: patterns over lower-case words, with a comma between clauses."""

NEWS = (
    r"any (?:news|updates?|word|progress)(?: yet)?|is it (?:done|approved|finished)(?: yet)?"
    r"|has the manager (?:answered|replied|approved(?: it)?)(?: yet)?|whats still open"
)
BACK = r"where were we|lets (?:continue|go on|carry on)|back to (?:my|the) \w+"
HELP = r"what can you (?:do|help with)|who are you|^help$|can you help me"
GOODBYE = r"(?:good ?)?bye|see you(?: later)?|have a (?:good|nice|great) day"
DECLINE = r"no|nope|thats all|nothing else"
YES = r"yes|yeah|yep|sure"
THANKS = r"thanks?(?: you)?|thx|cheers"
GREETING = r"hi|hello|hey|good (?:morning|afternoon|evening)|how are you"
PRAISE = r"ok|okay|great|sounds good|perfect|fine|cool"
FILLER = frozenset("a lot very so much there please for your help now then and".split())
ASKING = r"(?:^|, )(?:is|are|do|can) (?:it|that|you|i)\b"
