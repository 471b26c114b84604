@id("customers-see-their-methods")
permit (principal in Role::"customer", action == Action::"billing.methods", resource)
when { context.via == "" };

@id("orders-reads-methods")
permit (principal in Role::"customer", action == Action::"billing.methods", resource)
when { context.via == "orders" };

@id("orders-moves-approved-money")
permit (
    principal in Role::"customer",
    action in [Action::"billing.refund", Action::"billing.charge"],
    resource
)
when { context.via == "orders" && context.granted };
