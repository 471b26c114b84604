"""The plain ways of saying yes, in the major languages. Case and accents do not count."""
# ruff: noqa: RUF001

YES = {
    "English": """
        y, yes, yep, yup, yeah, yea, yeh, ya, aye, ok, okay, sure, sure thing, for sure, absolutely,
        certainly, definitely, of course, affirmative, correct, that's right, that is right,
        that's correct, that is correct, confirm, confirmed, I confirm, approve, approved,
        I approve, I agree, agreed, go ahead, go for it, proceed, do it, let's do it, please do,
        please do it, please go ahead, please proceed
    """,
    "Spanish": "sí, claro, claro que sí, de acuerdo, por supuesto, vale, confirmo, adelante, hazlo",
    "Portuguese": "sim, com certeza, pode ser, está bem, tá bom",
    "French": "oui, ouais, d'accord, bien sûr, je confirme, vas-y, allez-y",
    "Italian": "certo, va bene, d'accordo, confermo, procedi",
    "German": "ja, jawohl, einverstanden, in Ordnung, ich bestätige, mach das",
    "Dutch": "jazeker, akkoord",
    "Nordic": "javisst, kyllä, joo",
    # Alone, the Polish "tak" is also a Malay no and a Danish thanks.
    "Central European": "tak proszę, tak poproszę, potwierdzam, zgadzam się, ano, igen, da",
    "Russian": "да, конечно, подтверждаю, согласен, согласна, хорошо, ок",
    "Ukrainian": "так, підтверджую",
    "Greek": "ναι, εντάξει",
    "Turkish": "evet, tamam, onaylıyorum",
    "Arabic": "نعم, أجل, أيوه, موافق, أوافق",
    "Persian": "بله, آره",
    "Hebrew": "כן",
    "Hindi and Urdu": "हाँ, हां, हा, जी हाँ, जी हां, हाँ जी, हां जी, ठीक है, haan, ji haan, ہاں, جی ہاں",
    "Bengali": "হ্যাঁ, হ্যা",
    "Tamil and Telugu": "ஆம், ஆமாம், అవును",
    "Indonesian": "iya, setuju, oke",
    "Filipino and Swahili": "oo, opo, ndiyo, ndio",
    "Vietnamese": "vâng, đồng ý",
    "Thai": "ใช่, ตกลง, ยืนยัน",
    "Chinese": "是, 是的, 好, 好的, 对, 对的, 對, 對的, 可以, 确认, 確認, 确定, 確定, 同意",
    "Japanese": "はい, ええ, うん",
    "Korean": "네, 예, 응, 좋아요",
}

AFTER_A_YES = """
    please, pls, plz, thanks, thank you, thank you very much, thanks a lot, thx, cheers, indeed,
    sir, I do, I am sure, I'm sure, do that, do so, continue, sounds good, that sounds good,
    looks good, that's fine, that is fine, that works, perfect, great, exactly, submit it,
    that's the one, that's what I want,
    por favor, gracias, obrigado, obrigada, pode, s'il vous plaît, s'il te plaît, svp, merci,
    per favore, grazie, bitte, danke, gerne, genau, graag, bedankt, tack, takk, kiitos, prosím,
    пожалуйста, спасибо, давай, давайте, будь ласка, дякую, παρακαλώ, ευχαριστώ, lütfen,
    teşekkürler, من فضلك, لو سمحت, شكرا, لطفا, בבקשה, תודה, कृपया, धन्यवाद, कर दो, कर दीजिए,
    silakan, terima kasih, cảm ơn, ครับ, ค่ะ, 谢谢, 謝謝, お願いします, おねがいします, そうです,
    감사합니다, 부탁합니다, 부탁드립니다, 해주세요, 진행해 주세요, 맞아요
"""
"""These add nothing to a yes, and are none alone."""

DOING_IT = {
    "cancel": """
        cancela, cancelar, cancele, cancélalo, cancélala, cancélelo, cancela el pedido, anúlalo,
        cancele o pedido, annule, annuler, annulez, annule-la, annule-le, annulez-la, annulez-le,
        annulez la commande, annule la commande, annulla, annullalo, stornieren, storniere es,
        storniere sie, annuleren, anuluj, отмени, отмените, отменить, отменяй, отмените заказ,
        скасуй, iptal et, ألغه, ألغها, रद्द करो, रद्द करें, रद्द कर दो, batalkan, 取消, 取消吧, 请取消,
        取消订单, 请取消订单, キャンセルして, キャンセルしてください, キャンセルします, 취소해줘,
        취소해 주세요, 취소해주세요
    """,
    "return": "devuélvelo, devolver, retourne-le, zurückgeben, верни, верните, 退货, 返品します",
    "delete": "bórralo, elimínalo, supprime-le, supprimer, löschen, удали, удалите, 删除",
    "send": "envíalo, enviar, envoie-le, envoyer, senden, отправь, отправьте, 发送",
    "book": "resérvalo, reservar, réserve-le, réserver, buchen, забронируй, 预订",
    "change": "cámbialo, cambiar, change-la, modifier, ändern, измени, измените, 修改",
}
"""After a yes, each restates an action that was shown with this English verb."""
