@id("planners-search")
permit (principal in Role::"customer", action in Action::"read", resource)
when { ["planner", "explorer"].contains(context.via) };
