@id("the-planner-asks-the-explorer")
permit (principal in Role::"customer", action, resource)
when { context.via == "planner" };
