name: retail
about: Answer a shop's customers, and change their orders by its rules.
fleet: retail
seeds: {RETAIL_DATA: db.json}
reset: {every: user}
state: trunkline_retail.suite:end_state
checks: [trunkline_retail.suite:confirms_only_what_it_will_do]

generated: true
data: Model-written cases on the made-up sample shop.
cases:
  - id: status-in-words
    user: bob
    text: "where is my order #W2000001?"
    returns: {order_id: "#W2000001", status: pending}

  - id: large-refund
    skill: orders.cancel
    input: {order_id: "#W1000002", reason: no longer needed}
    returns: {status: cancelled, net_paid: "0.00"}
    expect:
      gift_cards: {gift_card_1002: "60.00"}

  - id: someone-elses-order
    user: bob
    skill: orders.cancel
    input: {order_id: "#W1000001", reason: ordered by mistake}
    succeeds: false
    contains: [not found]

  - id: manager-says-no
    skill: orders.cancel
    input: {order_id: "#W1000002", reason: no longer needed}
    approve: [owner]
    succeeds: false
    then:
      - skill: orders.status
        input: {order_id: "#W1000002"}
        returns: {status: pending, net_paid: "1249.00"}

  - id: second-thoughts
    user: bob
    steps:
      - {text: "cancel #W2000001", answers: [ordered by mistake], approve: false, succeeds: false}
      - {text: "cancel #W2000001, I no longer need it"}
    then:
      - skill: orders.status
        input: {order_id: "#W2000001"}
        returns: {status: cancelled, net_paid: "0.00"}

  - id: pay-by-gift-card-then-too-late
    steps:
      - skill: orders.change_payment
        input: {order_id: "#W1000001", payment_method_id: gift_card_1002}
      - skill: orders.cancel
        input: {order_id: "#W1000004", reason: no longer needed}
        succeeds: false
    expect:
      gift_cards: {gift_card_1002: "6.60"}
