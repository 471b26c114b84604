"""Small talk in other languages. Case and accents do not count."""
# ruff: noqa: RUF001

GREETING = """
    hola, buenas, buenos días, buenas tardes, buenas noches, qué tal, cómo estás, cómo está, olá,
    oi, bom dia, boa tarde, boa noite, tudo bem, bonjour, bonsoir, salut, coucou, ça va,
    comment ça va, comment allez-vous, ciao, salve, buongiorno, buonasera, come stai, hallo, moin,
    servus, guten Tag, guten Morgen, guten Abend, wie geht's, wie geht es dir, hoi, goedemorgen,
    goedemiddag, hej, hei, cześć, dzień dobry, ahoj, dobrý den, привет, здравствуйте, добрый день,
    доброе утро, добрый вечер, как дела, привіт, добрий день, γεια, γεια σας, καλημέρα, merhaba,
    selam, günaydın, مرحبا, أهلا, السلام عليكم, صباح الخير, مساء الخير, سلام, שלום, नमस्ते, नमस्कार,
    namaste, নমস্কার, halo, selamat pagi, selamat siang, xin chào, chào bạn, สวัสดี, 你好, 您好, 嗨,
    哈喽, 早上好, 下午好, 晚上好, 在吗, 你好吗, こんにちは, こんばんは, おはよう, もしもし, 안녕,
    안녕하세요, aloha
"""

THANKS = """
    gracias, muchas gracias, mil gracias, obrigado, obrigada, valeu, merci, grazie, danke,
    dankeschön, vielen Dank, bedankt, dank je, dank u, dankjewel, tack, takk, kiitos, dziękuję,
    dzięki, děkuji, спасибо, благодарю, дякую, ευχαριστώ, teşekkürler, teşekkür ederim, sağ ol,
    شكرا, ممنون, مرسی, شکریہ, תודה, धन्यवाद, शुक्रिया, ধন্যবাদ, terima kasih, makasih, salamat,
    asante, cảm ơn, ขอบคุณ, 谢谢, 謝謝, 多谢, 感谢, 感謝, ありがとう, どうも, 감사합니다,
    고맙습니다, 고마워, 고마워요
"""

GOODBYE = """
    adiós, hasta luego, hasta pronto, nos vemos, chao, chau, tchau, adeus, até logo, até mais,
    au revoir, à bientôt, bonne journée, bonne soirée, arrivederci, a presto, buona giornata,
    tschüss, auf Wiedersehen, bis bald, bis später, schönen Tag, doei, tot ziens, hej då,
    do widzenia, пока, до свидания, до побачення, αντίο, hoşça kal, görüşürüz, مع السلامة, وداعا,
    خداحافظ, להתראות, अलविदा, फिर मिलेंगे, sampai jumpa, tạm biệt, ลาก่อน, 再见, 再見, 拜拜,
    さようなら, またね, sayonara, 안녕히 계세요, 잘 가
"""

HELP = """
    ayuda, necesito ayuda, qué puedes hacer, qué sabes hacer, en qué me puedes ayudar,
    en qué puedes ayudarme, quién eres, ajuda, o que você pode fazer, o que você faz, quem é você,
    aide, que peux-tu faire, que pouvez-vous faire, que sais-tu faire, qu'est-ce que tu peux faire,
    qui es-tu, qui êtes-vous, aiuto, cosa puoi fare, cosa sai fare, chi sei, Hilfe, was kannst du,
    was kannst du tun, was kannst du alles, was können Sie, wer bist du, wat kun je doen,
    pomoc, co potrafisz, помощь, помоги, помогите, что ты умеешь, что ты можешь, что вы умеете,
    кто ты, yardım, ne yapabilirsin, neler yapabilirsin, مساعدة, ماذا يمكنك أن تفعل, من أنت, मदद,
    आप क्या कर सकते हैं, तुम क्या कर सकते हो, bantuan, 帮助, 你能做什么, 你可以做什么, 你会做什么,
    你能帮我做什么, 你是谁, ヘルプ, 何ができますか, 何ができる, 도움말, 뭘 할 수 있어,
    무엇을 할 수 있나요
"""

DECLINE = """
    nada más, eso es todo, é só isso, c'est tout, è tutto, das ist alles, das war's, это всё,
    没有了, 就这些, 以上です
"""

NEWS = """
    alguna novedad, hay novedades, alguma novidade, du nouveau, des nouvelles, ci sono novità,
    gibt es Neuigkeiten, есть новости, 有消息吗, 批准了吗
"""

BACK = "continuemos, continuar, sigamos, continuons, reprenons, weiter, продолжим, 继续, 続けて"

COURTESY = """
    por favor, por tu ayuda, por su ayuda, por todo, muito, beaucoup, bien, pour votre aide, mille,
    tante, schön, sehr, für die Hilfe, bitte, wel, så mycket, bardzo, большое, вам, тебе, за помощь,
    πολύ, çok, جزيلا, لك, רבה, बहुत, banyak, bạn, ครับ, ค่ะ, มาก, 你, 您, 啊, 了, 非常, ございます,
    ございました
"""

SIGNS = {"greeting": "👋", "thanks": "🙏", "assent": "👍👌"}

SPEAKING = """
    hablar, pásame, páseme, comunícame, comuníqueme, ponme con, falar, conversar, parler,
    passez-moi, passe-moi, parlare, passami, sprechen, reden, verbinden, verbinde, spreken, praten,
    prata, tala med, snakke, rozmawiać, porozmawiać, połącz, mluvit, поговорить, говорить,
    соедините, соедини, связаться, переключите, позовите, позови, поговорити, μιλήσω, konuşmak,
    görüşmek, bağla, bağlanmak, التحدث, أتحدث, الحديث, أتكلم, التكلم, أكلم, صحبت, לדבר, बात, baat,
    কথা, bicara, berbicara, nói chuyện, คุย, ติดต่อ, 转接, 轉接, 转到, 找, 联系, 说话, 沟通, 話し,
    話せ, 繋い, つない, 代わ, 연결, 통화, 얘기, 이야기, 대화, 바꿔
"""

SOMEONE = """
    una persona, alguien, humano, un agente, operador, asesor, representante, un supervisor,
    un encargado, uma pessoa, alguém, atendente, quelqu'un, une personne, humain, conseiller,
    un agent, opérateur, un responsable, qualcuno, operatore, umano, Mensch, jemand, Mitarbeiter,
    einer Person, echten Person, Kundenservice, Berater, iemand, een mens, medewerker, människa,
    menneske, człowiek, konsultant, člověk, operátorem, человек, оператор, сотрудник, специалист,
    людин, άνθρωπο, εκπρόσωπο, insan, temsilci, yetkili, biriyle, شخص, إنسان, موظف, خدمة العملاء,
    اپراتور, נציג, בן אדם, इंसान, व्यक्ति, एजेंट, insaan, মানুষ, manusia, seseorang, petugas,
    nhân viên, người thật, เจ้าหน้าที่, พนักงาน, 人工, 真人, 客服, 人間, 人と, 担当者,
    オペレーター, 상담원, 상담사, 사람, 직원
"""
"""Near a word for speaking, these ask for a person. Each may take an ending."""

A_HUMAN = """
    un humano, un agente, agente humano, persona real, persona de verdad, um humano, atendente,
    atendimento humano, pessoa real, un humain, agent humain, vraie personne, un conseiller,
    operatore, persona vera, echten Menschen, einen Menschen, medewerker, оператор, оператора,
    живой человек, живого человека, canlı destek, müşteri temsilcisi, 人工, 人工客服, 人工服务,
    真人, オペレーター, 상담원
"""
"""These do so with no more than a word for wanting."""

WANTING = """
    quiero, necesito, un, una, por favor, quero, preciso de, um, uma, je veux, je voudrais, une,
    s'il vous plaît, svp, voglio, vorrei, per favore, ich will, ich möchte, ich brauche, einen,
    bitte, мне, нужен, хочу, пожалуйста, lütfen, istiyorum, 我, 要, 需要, 请, 转, 轉, 帮我, 给我,
    お願いします
"""

NOT_WANTING = """
    no quiero, no necesito, sin hablar, não quero, não preciso, veux pas, pas besoin, sans parler,
    non voglio, nicht mit, keinem, keinen, niet met, nie chcę, не хочу, не нужно, не надо,
    istemiyorum, لا أريد, नहीं, tidak mau, không muốn, ไม่, 不要, 不用, 不想, 不需要, 智能,
    たくない, 필요 없, 싫
"""
