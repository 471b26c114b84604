// On ADK the model picks the skill, so a caller must be allowed both. The bundled rules, which
// still apply, give `orders` only `policy.check`. The other tells it nothing but the shop's rules.
@id("orders-may-reach-either-skill")
permit (principal in Role::"customer", action == Action::"policy.answer", resource)
when { context.via == "orders" };
