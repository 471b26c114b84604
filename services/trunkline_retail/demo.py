"""What `trunkline demo` asks of the sample shop."""

from trunkline.cli.demo import Scene

SCENES = [
    Scene("A question about an order: orders asks policy", "alice", "can I still cancel w1000001?"),
    Scene("What is missing is asked for", "alice", "has my order shipped yet?", ("w1000003",)),
    Scene("Another team's agent", "alice", "which payment methods do I have?"),
    Scene(
        "Someone else's order looks like no order at all",
        "bob",
        "where is order #W1000001?",
        ends="REJECTED",
    ),
    Scene(
        "A refusal: no customer may call billing.refund",
        "bob",
        "refund me 500",
        to="billing.refund",
        ends="REJECTED",
    ),
    Scene(
        "A supervisor delegates twice, and then hands the conversation to billing",
        "alice",
        "Where is #W1000004? Which payment methods do I have? Also, I was charged twice for it.",
    ),
    Scene("Billing now owns that conversation", "alice", "thanks, that's all", goes_on=True),
    Scene("A cancellation", "alice", "cancel #W1000001, I ordered it by mistake", ("yes",)),
    Scene(
        "A large refund also needs a manager",
        "alice",
        "please cancel order W1000002, I no longer need it",
        ("yes",),
        manager="morgan",
    ),
]
