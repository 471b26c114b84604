@id("customers-see-their-methods")
permit (principal in Role::"customer", action == Action::"billing.methods", resource)
when { context.via == "" };

@id("orders-reads-methods")
permit (principal in Role::"customer", action == Action::"billing.methods", resource)
when { context.via == "orders" };

@id("supervisor-reads-methods")
permit (principal in Role::"customer", action == Action::"billing.methods", resource)
when { context.via == "supervisor" };

@id("customers-dispute-charges")
permit (principal in Role::"customer", action == Action::"billing.dispute", resource)
when { ["", "supervisor"].contains(context.via) };

@id("orders-moves-approved-money")
permit (
    principal in Role::"customer",
    action in [Action::"billing.refund", Action::"billing.charge"],
    resource
)
when { context.via == "orders" && context.granted };
