// A starter policy for one agent. List it under that agent's `policies:` in trunkline.yaml.
// Nothing is allowed unless a `permit` allows it, and any `forbid` wins.
//
//   principal        User::"alice", in Role::"customer"; or Agent::"reports", acting as itself
//   action           Action::"orders.cancel", which is in Action::"read" or Action::"write"
//   context.via      the agent that is calling for the user, or "" if the user is calling
//   context.chain    every agent that the request has come through
//   context.granted  the call is an effect that a person approved
//   context.input    the skill's input; test a field with `has` before you use it

@id("customers-call-directly")
permit (principal in Role::"customer", action, resource)
when { context.via == "" };

@id("the-supervisor-reads-for-customers")
permit (principal in Role::"customer", action in Action::"read", resource)
when { context.via == "supervisor" };

@id("no-writes-by-agents-alone")
forbid (principal is Agent, action in Action::"write", resource);

// Write a limit on the input as a `forbid`. A `permit` that needs a field would refuse plain
// text, in which the gateway sees no fields. The service checks again once it has read them.
//
// @id("at-most-ten")
// forbid (principal, action == Action::"shop.buy", resource)
// when { context.input has quantity && context.input.quantity > 10 };
