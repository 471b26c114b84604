@id("customers-use-orders")
permit (principal in Role::"customer", action, resource)
when { context.via == "" };

// A change still needs the customer's own yes, which no agent can give.
@id("supervisor-asks-orders")
permit (principal in Role::"customer", action, resource)
when { context.via == "supervisor" };
