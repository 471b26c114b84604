@id("customers-use-orders")
permit (principal in Role::"customer", action, resource)
when { context.via == "" };
