"""Small talk in English: patterns over lower-case words, with a comma between clauses."""

_START, _END = r"(?:^|(?<=, ))", r"(?= ,|$)"
_I_AM = r"(?:im|i am|we are|were)"
_THAT_IS = r"(?:(?:that|this|it)(?:s| is| was|ll be| will be|d be| would be| should be))"
_YET = r"(?: yet| now| so far| already| by now)?"
_APPROVER = r"(?:(?:the|a|my|your) (?:manager|supervisor|approver|boss)|any(?:one|body)|they)"
_IT = r"(?:it|that|this|(?:the|my) (?:request|approval))"

NEWS = "|".join(
    [
        r"(?:(?:is there|are there|do you have|have you got|got) )?(?:any (?:news|updates?|word"
        rf"|progress|answer|reply|response|luck)|an update)(?: (?:on|about) {_IT}| from {_APPROVER}"
        rf"| for me)?{_YET}",
        rf"(?:is|was|has|did) {_IT} (?:been |get )?(?:done|approved|finished|decided|go through"
        rf"|gone through){_YET}",
        rf"(?:has|have|did) {_APPROVER} (?:answer|repl[yi]|respond|approv|decid|sign)\w*"
        rf"(?: off)?(?: {_IT})?{_YET}|what did {_APPROVER} (?:say|decide)",
        rf"(?:have you )?heard (?:back|anything)(?: from {_APPROVER})?{_YET}",
        r"(?:whats|what is|is anything|anything) (?:still )?(?:pending|outstanding)",
        r"(?:whats|what is|is anything|anything) still (?:open|waiting)|what am i waiting for",
        rf"{_START}(?:(?:am i |are we |is it |{_I_AM} )?still (?:waiting|pending)|anything yet"
        rf"|(?:done|approved) yet){_END}",
    ]
)

_RESUME = r"(?:continue|resume|carry on|go on|keep going|go back|pick (?:it |this )?up)"
_LETS = r"(?:lets|let us|can we|could we|shall we|(?:i want|id like|i would like) to)"
BACK = "|".join(
    [
        r"where (?:were we|was i|did we (?:leave off|stop|get to))|what were we doing",
        rf"(?:{_LETS} )?{_RESUME}(?: (?:from )?where (?:we|i) (?:left off|were|was|stopped))?",
        rf"{_LETS} finish(?: that| it| up)?|as i was saying|what was (?:the|your) question",
        # "Send it back to my card" is a request, so this must begin its clause.
        rf"{_START}(?:(?:ok|okay|so|now|anyway|right) )*(?:{_LETS} )?"
        r"(?:(?:(?:go|get|going|getting) )?back to|continue with|carry on with) "
        r"(?:it|that|what (?:we were|i was) doing|(?:my|the|our|that) "
        r"(?:(?:earlier|previous|first|other) )?(?!card|account|airport|hotel|office)[a-z]+)",
    ]
)

_OF_ABILITY = (
    "(?:what|whats|which|kinds?|sorts?|types?|of|things?|stuff|questions?|queries|topics?|subjects?"
    "|areas?|tasks?|requests?|information|else|all|the|some|other|exactly|actually|are|is|there"
    "|can|could|may|should|do|be|am|i|we|you|youre|me|able|allowed|to|for|with|about|in|on|here"
    "|that|tell|show|list|let|want|need|like|anything|something|well|most|get|use|have"
    "|would|certain|any|please|programmed)"
)
_ABLE = (
    r"(?:(?:can|could|do) you (?:even |actually )?(?:do|help|assist|answer|handle|know|support"
    r"|understand|respond)|you know about|(?:i|we) (?:can |\w+ to )?(?:ask|use you)"
    r"|you (?:can|could|(?:are |be )?able to|programmed to) (?:do|help|assist|answer|handle)"
    r"|(?:you|youre)(?: are)? (?:capable|good at|familiar|knowledge?able|trained|programmed))"
)
_A_BOT = r"(?:an? )?(?:real |actual |live )?(?:bot|robot|chatbot|ai|machine|computer|human|person)"
HELP = "|".join(
    [
        rf"(?:(?:tell|show) me |list |(?:let me|i (?:want|need) to) know )?(?:what|whats|which|the"
        rf"|something|(?:is|are) there)(?: {_OF_ABILITY}){{0,7}} {_ABLE}"
        rf"(?: {_OF_ABILITY}| help){{0,5}}",
        r"how (?:can|could|do|will) (?:you (?:help|assist)(?: me)?|i use (?:you|this))",
        r"how you can help(?: me)?|how do(?:es this| you) work|what can we talk about",
        r"what (?:else )?can i do (?:here|with (?:you|this (?:bot|chat)))|what you do",
        r"(?:what can|can) i ask you(?: about)?(?: anything| something| a question)",
        r"what (?:can|does) this (?:bot|chat|chatbot|assistant|thing|service) (?:do|help with)",
        r"what is this (?:bot|chat)(?: for)?|(?:what can|can) you tell me about yourself",
        r"(?:what are|list|show me|tell me|tell me about) (?:all )?your "
        r"(?:skills|capabilities|abilities|features|functions|commands|services)",
        r"what (?:services|skills|features) do you (?:have|offer|provide)|what do you offer",
        r"wh(?:o|at) are you(?: for)?|who am i (?:talking|speaking|chatting) (?:to|with)",
        r"(?:whats|what is) your (?:name|job|purpose)|introduce yourself|tell me about yourself",
        rf"(?:are you|is this|am i (?:talking|speaking|chatting) (?:to|with)) (?:{_A_BOT}|real)"
        rf"(?: or (?:{_A_BOT}|not))?",
        r"(?:can|could|will|would) you (?:please )?(?:help|assist)(?: me)?(?: with something)?",
        r"(?:i )?(?:need|want|would like) (?:some |a |your )?(?:help|assistance)",
        rf"i have a question|{_START}(?:please )?help(?: me)?(?: please| pls)?{_END}",
    ]
)

GOODBYE = "|".join(
    [
        r"(?:good ?|gud ?|buh |ok)?bye+(?: now)?|farewell|goodnight|good night|cya|ttyl",
        r"so long|take care|peace out",
        r"(?:(?:ill|i will|well|we will) )?(?<!to )(?:see|catch) (?:you|ya)"
        r"(?: (?:later|soon|around|again|then|next time))?",
        r"(?:(?:ill|i will|well) )?(?:talk|speak|chat)(?: to you| with you)? "
        r"(?:later|soon)|(?:until|till) next time|signing off",
        r"(?:have|enjoy) (?:an?|your) (?:good |nice |great |lovely |wonderful |awesome |amazing )?"
        r"(?:day|one|night|evening|weekend)(?: ahead)?",
        rf"(?:i |ive |i have )?(?:gotta|got to|have to|need to|must) (?:go|run)(?: now)?{_END}",
        r"(?:nice|good|great|lovely|cool|a pleasure|i enjoyed|glad (?:i|we) got) (?:to )?"
        r"(?:talk|speak|chat)\w*(?: (?:to|with) you)?",
        rf"{_I_AM} (?:off|leaving|out of here|outta here)",
    ]
)

_NEEDED = (
    r"(?: the (?:help|assistance|info|information))?"
    r"(?: (?:that )?(?:i|we)(?:ll| will| really)? (?:need(?:ed)?|want(?:ed)?|required?"
    r"|was looking for)(?: to know| help with| from you)?)?"
)
_FOR_NOW = r"(?: for (?:now|today|the moment)| (?:right |just )?now| today| at (?:this|the) \w+)?"
DECLINE = "|".join(
    [
        rf"(?:{_THAT_IS} (?:about |really )?(?:all|it|everything|enough|the only thing)"
        r"|(?:i|we) (?:have|got) (?:everything|all|what)|that (?:covers|does) it"
        rf"|(?:that|this)(?:ll| will| should) do(?: it)?){_NEEDED}{_FOR_NOW}"
        r"(?= ,|$| (?:thank|and|bye|for me|but|i appreciate))",
        rf"nothing(?: else| more| further)?{_FOR_NOW}(?= ,|$| thank)",
        r"no (?:more|other|further) (?:questions|help)",
        r"(?:i |we )?(?:dont|do not|wont) need (?:anything|any ?(?:more |other |further )?"
        rf"(?:help|assistance))(?: else| more)?{_FOR_NOW}",
        rf"{_I_AM} (?:all )?(?:good(?: to go)?|fine|ok|okay|set|done|finished){_FOR_NOW}|all set",
        rf"not (?:(?:right |just |for )?now|at (?:this time|the moment|all)|really|yet){_END}",
        rf"no need|maybe later|never ?mind|nvm|forget (?:about )?it|{_START}stop{_END}",
        r"(?:no|nope|nah|naw)(?! (?:problems?|worries))",
    ]
)

YES = r"yes|yeah|yea|yep|yup|sure(?: thing)?|of course|absolutely|definitely|certainly|go ahead"

_HELPING = (
    r"(?:(?:all|of|the|your|you|this|that|such|a|great|kind|quick|prompt|wonderful|ur"
    r"|fast|immediate|valuable|detailed) )*"
    r"(?:help|assistance|support|time|info|information|answers?|response|reply|efforts?|service"
    r"|patience|updates?|advice|work|cooperation|details|everything|that|this|it|nothing"
    r"|(?!\w*thing)\w+ing(?: (?:me|us|it|that|this|out|up|know|so \w+|(?:the|my|an?) [a-z]+))*)"
    r"(?: with (?:this|that|it))?(?: today)?"
)
_A_LOT = (
    r"(?: (?:so |very |ever so )*much| a ?lot| a (?:ton|bunch|million)| again| anyway| kindly)*"
)
THANKS = "|".join(
    [
        r"(?:i (?:just )?(?:want|wanted|would like) to |many |big )?(?:thanks?(?: ?(?:you|ya))?"
        r"|(?:thanking|thnak|than|thx) you"
        rf"|thanku|thanx|thnx|thx|tks|ty|tysm|cheers){_A_LOT}(?: for {_HELPING})?",
        rf"(?:greatly |much )?appreciated?(?: {_HELPING}| you)?|much obliged",
        rf"(?:grateful|thankful)(?: to you)?(?: for {_HELPING})?",
        r"(?:a )?(?:great|big|huge) help|helpful|(?:that|this|it|you) (?:really )?help(?:s|ed)"
        r"(?: me)?(?: a lot)?|(?:good|great|nice) (?:job|work)|well done|you rock",
        r"(?:youre|you are) (?:the best|a (?:star|lifesaver))|kind of you",
        rf"{_THAT_IS} (?:just |exactly )?what i (?:need|needed|wanted|was looking for)",
        r"(?:you|that|youve) (?:have )?answer(?:s|ed) (?:all (?:of )?)?my questions?",
    ]
)

GREETING = "|".join(
    [
        r"(?:hi+e*|hell?o+|hlo|hey+|heya|hiya|howdy|yo+|greetings)(?: again| all| everyone)?",
        r"(?:good|gud) (?:morning|moring|afternoon|evening|day)|how goes it"
        r"|how do you feel|(?:are things|is everything) going (?:well|ok|okay)|how youve been",
        r"(?:nice|good|pleased) to (?:meet|see) you",
        r"how(?: are|re| have| r)? (?:you|ya)(?: been)?(?: doing| feeling)?(?: today)?",
        r"how(?:s| is| are) (?:it going|(?:things|everything|life|your day)(?: going)?)"
        r"(?: with you| for you)?(?: today)?|how do you do",
        r"(?:whats|what is) up(?: with you)?|wh?ass?up|sup",
        r"are you (?:doing |feeling )?(?:ok|okay|well)",
        r"(?:are you|(?:is )?any(?:one|body)) (?:still )?(?:there|here)",
    ]
)

PRAISE = (
    r"(?:(?:sounds?|looks?|seems?) )?(?:ok|okay|good|great|fine|perfect|right|correct|nice|cool"
    r"|awesome|excellent|wonderful|fantastic|lovely|brilliant|amazing)|kk?|okey|alright|all right"
    r"|got it|gotcha|i see|i understand|understood|noted|makes sense|fair enough|will do|exactly"
    r"|good to know|all good|(?:that|it) (?:works|(?:will|would|should) work)|works for me"
    r"|no (?:problems?|worries)|true|confirmed|indeed|superb|wow|uh huh"
)

COURTESY = r"(?:for|to|with|by) (?:me|you)|for now|my friend|as well|please do|that all|once again"
FILLER = frozenset(
    """please pls plz kindly oh ah um hmm well so and but then just very really i im am you youre
    youve are were was is be been have has will would that thats this it its there too think guess
    anyway actually sir madam maam mate man friend buddy dear guys folks team bot ai robot assistant
    alexa siri chatgpt trunkline friends mister mr mrs ms pal bro dude though super quite""".split()
)
"""With one of the phrases above, these words add no request and no detail."""

BESIDE = {
    "greeting": frozenset("wanted to say tell me new whats right now good on fine".split()),
    "thanks": frozenset(
        """for the your my me us a of with such to help helping assistance assisting information
        answer what did done gave giving doing kind enough again lot much being easy""".split()
    ),
    "goodbye": frozenset(
        "to say saying time now for a the today again done we with having hope good great".split()
    ),
}
"""More such words, for a message that has that kind of talk in it."""

ASKING = r"(?:^|, )(?:(?:and|but|so) )?(?:is|are|was|were|will|would|have|has|am|did|what|why) \w"
"""What is left of a question, such as "is that ok?", without its small talk."""
