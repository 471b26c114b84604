@id("customers-ask-policy")
permit (principal in Role::"customer", action in Action::"read", resource)
when { context.via == "" };

@id("orders-checks-policy")
permit (principal in Role::"customer", action == Action::"policy.check", resource)
when { context.via == "orders" };

@id("supervisor-asks-policy")
permit (principal in Role::"customer", action in Action::"read", resource)
when { context.via == "supervisor" };
