"""The plain ways of backing out in other languages. Case and accents do not count."""
# ruff: noqa: RUF001

NO = """
    non, nein, nee, não, nej, nei, nie, nem, hayır, tidak, nggak, không, нет, ні, όχι, لا, לא,
    नहीं, नही, nahi, nahin, না, 不, 否, 不是, 不要, 不用, 不了, いいえ, いや, 아니, 아니요, 아니오,
    아뇨, ไม่, ไม่ใช่, 不行, 不可以, 不同意, نه, خیر, نہیں, जी नहीं, இல்லை, కాదు, hapana, neen
"""

STOP = {
    "Spanish": """
        cancela, cancelar, cancele, cancélalo, anula, anular, anúlalo, olvídalo, olvídelo,
        olvídate, olvida eso, déjalo, déjelo, detente, basta, no importa, mejor no, no lo hagas,
        no quiero, no lo quiero, ya no, ya no quiero, no hace falta, no te molestes
    """,
    "Portuguese": """
        esquece, esqueça, deixa pra lá, deixa para lá, deixa estar, pare, parar, desisto,
        não quero, não precisa, não faça, melhor não
    """,
    "French": """
        annule, annuler, annulez, arrête, arrêter, arrêtez, abandonne, abandonner, oublie,
        oubliez, laisse tomber, laissez tomber, pas la peine, ce n'est pas la peine,
        ne le fais pas, ne le faites pas, je ne veux pas, je ne veux plus, tant pis, surtout pas
    """,
    "Italian": """
        annulla, annullare, annullalo, cancella, lascia stare, lascia perdere, fermati, ferma,
        non importa, non fa niente, non farlo, non voglio, non serve
    """,
    "German": """
        abbrechen, abbruch, brich ab, brich das ab, stopp, stoppen, hör auf, aufhören,
        vergiss es, vergiss das, vergessen sie es, lass es, lass das, lass es sein, lass mal,
        lass gut sein, doch nicht, lieber nicht, bitte nicht, nicht nötig, schon gut, stornieren,
        hat sich erledigt, ich will nicht, ich möchte nicht
    """,
    "Dutch": """
        annuleer, annuleren, laat maar, laat maar zitten, vergeet het, toch niet, hoeft niet
    """,
    "Nordic": "avbryt, glöm det, strunt i det, glem det, annuller, afbryd, peruuta, unohda",
    "Polish": "anuluj, przerwij, nieważne, zapomnij, rezygnuję, nie chcę, nie trzeba",
    "Czech": "zrušit, zruš, zapomeň na to, nechci",
    "Russian": """
        отмена, отмени, отменить, отмените, отбой, стоп, хватит, забудь, забудьте, не надо,
        не нужно, не хочу, неважно, не важно
    """,
    "Ukrainian": "скасувати, скасуй, відміна, не треба, не потрібно",
    "Greek": "ακύρωση, άκυρο, άστο, ξέχνα το, σταμάτα",
    "Turkish": """
        iptal, iptal et, vazgeç, vazgeçtim, boş ver, boşver, istemiyorum, gerek yok, dur
    """,
    "Arabic": "إلغاء, ألغ, ألغي, توقف, انس الأمر, لا أريد, لا تفعل, لا يهم, لا داعي",
    "Persian": "لغو, لغو کن, بیخیال, ولش کن",
    "Hebrew": "בטל, ביטול, עזוב, עצור, לא משנה",
    "Hindi": """
        रद्द, रद्द करो, रद्द करें, रद्द कर दो, कैंसल, रहने दो, छोड़ो, छोड़ दो, रुको, मत करो,
        नहीं चाहिए, rehne do, mat karo, cancel karo, cancel kar do, nahi chahiye
    """,
    "Bengali": "বাতিল, বাতিল করুন, বাতিল করো, থাক, দরকার নেই",
    "Indonesian": """
        batal, batalkan, tidak jadi, gak jadi, nggak jadi, tidak usah, lupakan, jangan
    """,
    "Vietnamese": "hủy bỏ, hủy đi, thôi, bỏ đi, dừng lại, không cần",
    "Thai": "ยกเลิก, หยุด, ไม่เอา, ไม่ต้อง, ช่างมัน",
    "Chinese": """
        取消, 算了, 停, 停止, 停下, 不用了, 不必了, 别了, 别弄了, 放弃, 放棄, 撤销, 退出,
        当我没说, 没事了
    """,
    "Japanese": """
        キャンセル, 中止, 取り消し, 取消し, ストップ, やめて, やめる, やめます, やめた, やめとく,
        やめておきます, もういい, 結構です, いらない, いりません, なんでもない, 忘れて
    """,
    "Korean": """
        취소, 취소해, 취소해줘, 취소해 줘, 취소해주세요, 취소할게요, 그만, 그만해, 중지, 됐어,
        됐어요, 하지 마, 하지마, 하지 마세요
    """,
}

REASON = """
    cambié de idea, cambié de opinión, he cambiado de idea, he cambiado de opinión,
    ya no lo necesito, mudei de ideia, não quero mais, j'ai changé d'avis, ho cambiato idea,
    ich habe es mir anders überlegt, ich hab's mir anders überlegt, передумал, передумала,
    غيرت رأيي, 不要了, 不需要, 不想要了, 改主意了, 改变主意了, 改變主意了, 気が変わった,
    気が変わりました, 마음이 바뀌었어요, 필요 없어요
"""

NEGATORS = "不, 不要, 不用, 别, nicht, non, não, no quiero, não quero, pas, не надо, لا, jangan"
"""Just before a refusal, these turn it round."""

COURTESY = """
    por favor, gracias, perdón, lo siento, eso, esto, todo, mejor, así, obrigado, obrigada,
    desculpa, isso, tudo, merci, s'il te plaît, s'il vous plaît, svp, désolé, pardon, ça, tout,
    finalement, en fait, grazie, per favore, scusa, tutto, bitte, danke, ach, das, alles, doch,
    entschuldigung, bedankt, dank je, alsjeblieft, tack, tak, takk, kiitos, dziękuję, proszę,
    спасибо, пожалуйста, извините, я, это, всё, дякую, будь ласка, ευχαριστώ, lütfen, teşekkürler,
    شكرا, من فضلك, תודה, धन्यवाद, कृपया, इसे, terima kasih, tolong, saja, cảm ơn, ครับ, ค่ะ, แล้ว,
    请, 請, 谢谢, 謝謝, 吧, 了, 啊, 我, 那, 还是, 帮我, 不好意思, 对不起, 这个, やっぱり,
    やっぱ, して, します, ください, です, で, お願いします, すみません, ありがとう, 감사합니다,
    주세요
"""

MILD = """
    egal, da igual, tanto faz, deixa lá, peu importe, nieistotne, проехали, забей, önemli değil,
    انسى, مهم نیست, कोई बात नहीं, ไม่เป็นไร, 没关系, 沒關係, 没事, 算數, 大丈夫, 괜찮아, 괜찮아요
"""
"""Like "it does not matter", these may back out or may leave the choice to us."""

NEGATIVE = "nicht, kein, keine, nichts, pas, rien, niente, niet, niks, inte, ikke, не, ничего"
"""In a short reply, these may be part of a refusal that is not listed."""

SIGNS = "❌✖🛑🚫⛔👎🙅✋"
