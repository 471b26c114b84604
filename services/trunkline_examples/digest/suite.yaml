name: digest
about: List a week's 50 announcements by department.
fleet: digest
generate: trunkline_examples.digest.suite:weeks
data: Announcements from model-written templates.
checks: [trunkline_examples.digest.suite:has_each_once]

structures:
  code: {to: digest.code, about: Group by the department field.}
  one-call: {to: digest.one_call, about: One model call for the whole week.}
  workers: {to: digest.workers, about: "A worker for each department, and an editor."}
