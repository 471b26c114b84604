@id("customers-use-the-supervisor")
permit (principal in Role::"customer", action, resource)
when { context.via == "" };
