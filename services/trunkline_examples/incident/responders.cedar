@id("on-call-engineers-respond")
permit (principal in Role::"oncall", action, resource);
