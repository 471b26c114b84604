"""Small talk in many wordings, and requests that are much like it. Model-labelled."""

GREETING = """
    hi | hello | hey there | hi Maria | hello Tom | hey Priya | hello Mr Okafor | hi there Lucy
    | hiya little robot | hello dear assistant | good morning Daniel | morning all | evening, folks
    | well hello to you | hey hey | ahoy | helo | hii | g'day mate | yo dude | wassup bro
    | what's going on with you | what's cooking | what's new with you | how's it hanging
    | how are you this lovely morning | how have things been for you | how is life treating you
    | hope you are doing well | are you having a good day | have you been keeping well
    | is all well with you | how are you feeling, bot | hi, my name is Omar | hello, this is Jane
    | pleased to meet you Anna | hello, it's me again | hey, can we chat | hi, anybody home
    | long time no see | just saying hello | hello my friend, how's your day been | hi sweetie
"""

THANKS = """
    thanks | thank you Maria | thanks Tom | ok thank you Priya | thank you for your help Mr Okafor
    | thanks for the info Lucy | thank you for your kind service | thank u so mch | thankss
    | thanks for the quick response Daniel | ok thanks for the guidance | yes thank you madam
    | thanks, that was really useful | thank you, the problem is solved | thanks, it works now
    | thanks for booking that for me | thank you for finding it | thanks for setting it all up
    | I appreciate everything you have done | I'm so grateful for your effort | I owe you one
    | I can't thank you enough for this | that was very nice of you | you are an angel
    | you've made my day | you have been wonderful | excellent service, I'm very happy
    | I'm glad you could help me | my thanks to you | you have my gratitude | nice one, cheers
    | you did really well | that's the answer I was after, thanks | I'm satisfied with your support
    | thank you for the explanation | thanks for letting me know | good, thanks for checking
"""

GOODBYE = """
    bye | goodbye Maria | bye Tom | ok bye bye Mr Okafor | goodbye little robot | later dude
    | see you in a bit | see you tomorrow, my friend | laters | cheerio | toodle-oo | ta ta for now
    | have a nice day Priya | have a fabulous day, bye | good day to you too | you too, bye
    | same to you | thanks for everything, have a great day and goodbye | wishing you a good night
    | I need to head out | I'd better get going | time for me to leave | I'm logging off now
    | it was a pleasure chatting with you | I enjoyed our little talk | lovely to have met you, bye
    | this was fun, let's talk again sometime | we'll speak another time | until we meet again
    | I'll get back to you later | let's end the chat here | that's the end of our conversation
    | you may go now | all the best | be well | peace | I'm out | nothing more, good day, goodbye
"""

DECLINE = """
    that's all I needed | that is all the help I need today | no, there is nothing else
    | I won't need anything more | no thanks, I have all the details I wanted | nothing from my side
    | no, you've done plenty | not at the moment, thank you | that will be everything for today
    | no more queries | I don't think there's anything else | we are all done here, thanks
    | no, I'm sorted now | thanks, that was the only thing I wanted to do | no, but thanks anyhow
"""

HELP = """
    what can you do | what can you do, Maria | what are you able to help me with | what can I ask
    | what sort of things do you know about | which topics do you cover | what are you good for
    | what kinds of questions can you answer | tell me what you are capable of | what's your role
    | give me a list of what you can do | is there anything else you can do | show me the menu
    | what are my choices here | what options do you have for me | which commands can I use
    | how do I use this assistant | how does this chat work | in what ways can you assist me
    | what is this bot meant for | what can I use you for | what could you show me
    | what can you explain to me | what do you know | what else do you know how to do
    | I don't know what to ask you | I'm not sure where to start | what should I say to you
    | what can I do in this chat | what areas are you trained in | can you help me with anything
    | what subjects may I ask you about | what are your abilities | I could use some help
    | what types of requests do you handle | I'd like to know what you can help with | halp
    | what information can you give me | give me some examples of what to ask | who is this
"""

NOT_TALK = """
    Maria | Tom Baker | my name is Priya | Mr Okafor | it's for Lucy | Daniel, please | London
    | tomorrow | in the morning | Friday evening | later today | next week | one night | a good one
    | the blue one | all of them | something else | the other one | a specialist | both | maybe
    | hi, where is my parcel | hello, I need to change my seat | hey, my internet is down
    | good morning, I want to check my balance | hi Tom, I lost my card | hello, I have a complaint
    | thanks, and what does it cost | thank you, now book a taxi | thanks, what is the address
    | thanks, but that's the wrong one | thank you, but it still doesn't work | thanks for nothing
    | great, please reserve it | that sounds good, I'll take it | yes, that one works for me
    | no, I want a different one | no, make it Tuesday | that's not what I asked | that is wrong
    | send a thank-you note to Anna | write a goodbye message | say hello to my mother for me
    | how do you say hello in French | play Hello by Adele | wake me in the morning | good news
    | cancel it | close my account | end my subscription | log me out | turn it off | stop the music
    | I'm leaving on Monday | I want to leave the company | I need to go to the airport | start over
    | I'll pay later | remind me later | I need the day off | I have to go to Paris | delete it all
    | what else is there | can you find me another | what other options are there | any other hotels
    | what can you tell me about this hotel | tell me more about it | what do they offer
    | what can I do in Rome | what can I do about a late parcel | what can I cook tonight
    | what can I buy with my points | what should I do if I lose my card | what is on my list
    | what do you know about elephants | what kinds of cards do you accept | what do you recommend
    | which countries do you support | what languages do you speak | what plans do you have
    | can you help me with my bill | I need help with my account | help me find a flight
    | can you do refunds | can you check something on my order | how does the warranty work
    | how do I get started with the app | how do I use my voucher | what are the fees
    | what are your opening hours | what are your hobbies | how old are you | where do you live
    | who made you | do you have pets | what's your favourite film | tell me a joke | who am I
    | what is the meaning of life | what's my name | can I call you Bob | speak more slowly
    | how is the weather | how's the traffic | how is my order doing | what day is it
    | what's happening in town tonight | what's new in the news | what's going on with my refund
    | what's up with my card | how am I doing on my budget | how are the reviews | is it any good
    | I'm not happy | I feel ill | this is terrible service | it's broken | I have a problem
    | I need information | I need a new one | I need it today | say that again | I don't know
    | what did you do | what do you mean | why | are you sure | is that everything I owe
    | I got the parcel | I have paid already | I like that song | I'm looking for something to do
    | what time is it | when do we have to be there | is anything planned for me today | I'm a chef
    | what do I have to do today | please repeat your last answer | you talk too quickly | be quiet
    | show me more | show me a guide | I'm in charge of sales | what do you do for fun | play a game
    | who do you work for | what do you call me | no, keep searching | please check for me | hold on
    | hello, could you suggest a film, thanks | hi sir, I want a new connection | I need a drink
    | I'd like to give feedback | go back to how it was | I want to make a bot
    | let me know the status
    | anything else on offer | tell me more | once more, please | read me my list | what's near here
    | translate goodbye into German | talk in French from now on | do you have the time | don't talk
"""

PERSON = """
    speak with a specialist | I'd like to talk to an expert | let me speak to whoever runs this
    | I want to talk to the owner | get your boss on the line | I need to speak to the people there
    | connect me to one of your employees | can I talk with a real member of your company
    | put a colleague of yours on | I want someone higher up | take this to your superiors
    | escalate this | please escalate my case | I want this escalated | I'd like to escalate
    | can this be escalated to a senior person | this needs to go to a manager | escalate it now
    | a person has to look at this | I want a human to sort this out | get a human involved
    | pass this on to your staff | hand me over to the support team | forward me to the help desk
    | transfer me | put me through | can you transfer me to somebody else | connect me to the desk
    | have somebody ring me | I want a call back from your team | please get someone to phone me
    | can someone from your side contact me | I'd prefer to discuss it with a person on the phone
    | I'm sick of talking to a machine | I don't want to chat with a bot | no more robots
    | enough of this stupid bot | stop the automated replies | I refuse to deal with a computer
    | are there any actual people working there | does a human work here | where are the humans
    | I need somebody with a pulse | give me flesh and blood | find me someone with a brain
    | I need someone who can actually fix this | get me someone who knows what they are doing
    | is somebody available to take over | can a staff member join this chat | bring in an agent
    | who can I talk to about this | is there a way to reach your staff
    | I need to speak to you guys | how can I get hold of a person | help me contact an operator
    | direct me to an agent | I need assistance talking with a damn agent | human help needed
    | switch to live chat | I want to complain to someone in charge | someone real has to answer me
    | I demand a supervisor | I'd be happier explaining this to a person
    | I must speak to a technician | ring a human for me | I wish to speak with a consultant
    | let me have a word with the management | call an agent | chatting with a robot is pointless
    | I'd like to talk to the director | speak to the pros | I'm fed up with this useless bot
    | I am done with this chatbot | get me somebody capable | give me someone better than you
    | I'd rather one of your team dealt with it | could I be transferred to a colleague
    | may I be connected with the store staff | your staff should take it from here
    | would it be possible to be put through to a representative | I want to be transferred
    | pass this over to a human | bring a person into this | I would rather have a human | live rep
    | where do I find a real person here | I want to hear it from a person | do you have any humans
    | I must talk to the accounts department | let me speak to the shop | I'd like a callback
    | I'd like to speak with a mortgage adviser | let me talk to a bloody human being
    | who's in charge
    | can an administrator take over this chat | take it up the chain | I need a human's judgement
    | go and fetch your boss | I want your boss | give me your superior | I need the billing team
    | can I be transferred to a store associate
"""

NOT_PERSON = """
    I want to talk to a doctor | can I speak to a nurse | I need to talk to my landlord | call Mum
    | I need to see a specialist | book an appointment with a specialist | find a skin specialist
    | call my boss | phone the restaurant | make a call to Tom | call me a taxi | call me Bob
    | text my manager that I'm late | email the team | set up a meeting with my supervisor
    | schedule a call with the sales team | remind me to speak to Anna | who is my manager
    | I want to talk about my bill | let's talk about something else | can I talk to you
    | talk to me | speak louder | can you speak Spanish | talk more slowly
    | do the staff speak English | transfer money to someone | I want to make a transfer
    | transfer my number to a new phone | transfer the ticket to another person
    | send this to my colleague | forward the email to Tom | connect me to the wifi
    | connect my phone to the speaker | I can't connect to the server | put the payment through
    | pass me the details | direct me to the station | switch my plan | someone stole my card
    | somebody has used my account | someone else will collect the parcel
    | I need someone to clean my house | find somebody to cut my hair | can someone else use my card
    | add a person to the booking | a table for four people | just one person
    | it's for someone else | I spoke to your staff last week | the agent told me it was refunded
    | your colleague was rude | nobody called me back | I was promised a call
    | the manager has approved it | I'll ask my boss | I will talk to my wife first
    | it was escalated yesterday | has my case been escalated | what is the escalation policy
    | when is a manager needed | which refunds need a supervisor | does a person check each request
    | is a manager's approval required | how many staff are there | what does a travel agent do
    | I need an estate agent | install the monitoring agent | what is the phone number
    | what is your email address | when is customer service open | update my contact details
    | how do I contact the hotel | does the app support my phone | are you a human or a bot
    | you are a clever bot | how do I build a chat bot | tell me about robots
    | my computer is broken | the cash machine kept my card | the escalator is out of order
    | stop calling me | cancel the automated payment | I need human resources | I want live music
    | my calls keep dropping | people can't hear me on calls | the chat window won't open
    | thanks for talking to me | nice speaking with you | I need help with my order | fix this now
    | give my manager access | I want to become a manager | reset the password for a staff member
    | I want to file a complaint | I want a refund | open a support ticket | send a technician round
    | is there anyone else nearby | do you work for somebody | show me someone cheaper
    | I'm the boss
    | how can I message the buyer | arrange a team meeting for me | how many humans are there
    | tell me a fact about humans | make me an administrator | I want to speak to the driver
    | do such cases have to be escalated | the assistant should answer payroll questions
    | I need somebody to repair my roof | use a quieter voice | what is this person's address
"""
