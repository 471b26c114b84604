agents:
  orders:
    run: trunkline_retail.orders.agent:agent
    team: orders
    context: [order_id]
    policies: [orders/policy.cedar]
  policy:
    run: trunkline_retail.policy.agent:agent
    team: policy
    policies: [policy/policy.cedar]
  billing:
    run: trunkline_retail.billing.agent:agent
    team: billing
    history: 1
    policies: [billing/policy.cedar]
    handoffs:
      - {to: "queue:disputes", when: asks-for-a-person}
  supervisor:
    run: trunkline_retail.supervisor.agent:agent
    team: service
    policies: [supervisor/policy.cedar]
    handoffs:
      - {to: billing.dispute, when: billing-dispute}

queues:
  disputes: {role: manager}

memory:
  disputes: {owner: billing, expire_seconds: 86400}

routing:
  several: supervisor.assist

  # What a shop's customers ask for and this fleet cannot do, in words close to a skill's.
  out_of_scope:
    - delete my account
    - close my account and erase my data
    - change my email address
    - update the email on my account to
    - change my phone number
    - reset my password
    - change the name on my account
    - add a new card to my account
    - save another credit card
    - remove my saved card
    - cancel my subscription
    - end my membership
    - unsubscribe me from the newsletter
    - I want to place a new order

  # "Can I cancel it?" reads much like "cancel it", and must never start a change. So questions
  # of permission are routed by rule. The first rule that matches decides.
  rules:
    # With an order's id: "can I still cancel w1000001?", "W1000001: is it too late to return it?"
    - skill: orders.status
      match: >-
        (?isx) ^(?=.* (?<!\w) w? \d{7} \b)
        .* \b( (can|could|may) \s (i|we) | (if|whether) \s (i|we) \s (can|could) | too \s late
             | possible \s to | (am \s i|be|i'm) \s (still \s)? (able|allowed) | eligible
             | still \s (have \s)? time | can \s (\S+ \s){1,4} be | cancell?able | returnable )\b

    # About the account, and no order: "can I change my default address?"
    - skill: orders.change_default_address
      match: (?i)\b(can|could|may) i (change|update|set|edit) (my|the) (default|profile|account|home)\b

    # About no order in particular: "can I return an item?", "can I cancel after it ships?"
    - skill: policy.answer
      match: >-
        (?isx) ^(?!.* \b(my|our|this|these)\b)
        .* \b( (can|could|may) \s (i|we) | (possible|allowed) \s to ) \s (still \s)?
        (cancel|return|exchange|change|modify) ( \s (an?|any|orders|items|something|after)\b | \s*\? )

    # About an order, however it is named: "can I send the boots back?"
    - skill: orders.status
      match: >-
        (?isx) \b( (can|could|may) \s (i|we) | (if|whether) \s (i|we) \s (can|could) | too \s late
                 | possible \s to | (am \s i|be) \s (still \s)? (able|allowed) | still \s (have \s)? time )\b
        (?! \s (see|view|check) ) [^.?!]{0,60}?
        \b( cancel|return|exchang|swap|replac|chang|modif|switch|updat|redirect|refund
          | (back|different|another|instead)\b )

    # The same, from the order's side: "can my order be cancelled?", "is my lamp eligible?"
    - skill: orders.status
      match: (?i)\b(can (my|this|that|it)\b[^.?!]{0,40} be|(is|are) my [^.?!]{0,40}eligible)\b

    # A bare id, or one question about it: "was W1000001 cancelled?"
    - skill: orders.status
      match: (?i)^\W*((was|has|is|did) (my )?)?(order\W+)?#?w\d{7}\b(( \w+){1,2}\?|\W*)$
