@id("on-call-engineers-look")
permit (principal in Role::"oncall", action in Action::"read", resource);

@id("on-call-engineers-drill")
permit (principal in Role::"oncall", action == Action::"platform.inject", resource)
when { context.via == "" };

@id("teams-make-approved-changes")
permit (
    principal in Role::"oncall",
    action in [Action::"platform.change", Action::"platform.verify"],
    resource
)
when {
    context.granted &&
    ["database", "network", "application", "infrastructure"].contains(context.via)
};
