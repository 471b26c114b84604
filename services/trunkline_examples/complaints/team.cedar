@id("the-desk-asks-its-team")
permit (principal in Role::"customer", action in Action::"read", resource)
when { context.via == "desk" };
