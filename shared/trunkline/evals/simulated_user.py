"""Playing a case's user and its approvers, and making a case of what a real user did."""

from contextlib import suppress
from typing import Any

from trunkline.auth.principal import Principal
from trunkline.dialogue.consent import answer_to
from trunkline.evals.cases import Case, Reply, Step
from trunkline.evals.suite import Structure
from trunkline.evals.targets import EvalTarget
from trunkline_protocols.a2a import Event, Message, Role, Task, parts, tasks
from trunkline_protocols.errors import Invalid, Refused, TrunklineError
from trunkline_protocols.extension import CONTEXT, CONTRACT, OWNER, SKILL_ID, Approval, Approvers

_MOST_TURNS = 100
_NEEDS_CONSENT = "it would make a real change to what is running; allow that with --yes"


class SimulatedUser:
    """A case's user in one conversation. It keeps each task, so a crash still leaves their ids."""

    def __init__(self, target: EvalTarget, case: Case) -> None:
        self._target = target
        self.connection = target.connect(case.user, case.roles)
        self.tasks: list[Task] = []

    async def play(self, step: Step) -> Reply:
        task = await self._send(self._request(step))
        answers, approvals = iter(step.answers), []
        for _ in range(_MOST_TURNS):
            if task.status.state not in tasks.WAITING:
                break
            approval = tasks.approval_of(task)
            if approval and _is_given(approval, step) and not self._target.may_write:
                raise Refused(_NEEDS_CONSENT)
            if approval:
                approvals.append(approval.approver)
            if approval and approval.approver == OWNER:
                task = await self._answer(task, "yes" if step.approves(OWNER) else "no")
            elif approval and self._target.keys:
                await self._decide(approval, step)
                await self.connection.next_change(task, lambda event: None)
                task = self.tasks[-1] = await self.connection.get(task.id)
            elif tasks.awaits_another(task) or (answer := next(answers, None)) is None:
                break
            else:
                task = await self._answer(task, answer)
        reply = reply_of(task, tuple(approvals))
        if not self._target.may_write and reply.text.startswith("the contract is read-only"):
            raise Refused(_NEEDS_CONSENT)  # or it would pass for the refusal that a case expects
        return reply

    async def ask(self, skill: str, /, **input: Any) -> Any:
        reply = await self.play(Step(skill=skill, input=input or None, approve=False))
        if reply.state != "COMPLETED":
            raise Refused(f"reading the end state, {skill} ended {reply.state}: {reply.text}")
        return reply.data

    async def leave(self) -> None:
        """Nothing is left waiting for us, or spending."""
        for task in self.tasks:
            if task.id and task.status.state not in tasks.ENDED:
                with suppress(TrunklineError):
                    await self.connection.cancel(task.id)

    async def _decide(self, approval: Approval, step: Step) -> None:
        """As the people whom it needs or, if too few are willing, as one who is not."""
        approve = _is_given(approval, step)
        people = _people(approval, step, willing=approve)
        for user, roles in people[: _asked(approval).count if approve else 1]:
            await self._target.connect(user, roles).api.decide(approval.id, approve=approve)

    def _request(self, step: Step) -> Message:
        contract = None if self._target.may_write else {"read_only": True}
        given = {SKILL_ID: step.skill, CONTEXT: step.context, CONTRACT: contract}
        metadata = {key: value for key, value in given.items() if value}
        message = parts.user_message(step.text, step.input, metadata or None)
        message.parts.extend(map(parts.file_part, step.files))
        message.context_id = self.tasks[-1].context_id if self.tasks else ""
        return message

    async def _answer(self, task: Task, text: str) -> Task:
        message = answer_to(task, text)
        message.context_id = task.context_id
        return await self._send(message)

    async def _send(self, message: Message) -> Task:
        begun = bool(message.task_id)

        def keep(event: Event) -> None:
            nonlocal begun
            self.tasks.append(tasks.fold(self.tasks.pop() if begun else None, event))
            begun = True

        await self.connection.send(message, keep)
        return self.tasks[-1]


def _asked(approval: Approval) -> Approvers:
    return approval.approvers or Approvers.model_construct(role=approval.approver)


def _is_given(approval: Approval, step: Step) -> bool:
    if approval.approver == OWNER:
        return step.approves(OWNER)
    return len(_people(approval, step, willing=True)) >= _asked(approval).count


def _people(approval: Approval, step: Step, *, willing: bool) -> list[tuple[str, list[str]]]:
    """Those who could decide, and who would say yes or else no, each with their roles."""
    asked = _asked(approval)
    people: list[tuple[str, list[str]]] = [(user, []) for user in asked.users]
    if role := asked.role:
        people += [(f"eval-{role}{n + 1 if n else ''}", [role]) for n in range(asked.count)]
    return [
        (user, roles)
        for user, roles in people
        if any(map(step.approves, [approval.approver, user, *roles])) == willing
    ]


def aimed(step: Step, structure: Structure) -> Step:
    if step.skill:
        return step
    input = (step.input or {}) | structure.input if structure.input else step.input
    return step.model_copy(update={"skill": structure.to, "input": input})


def reply_of(task: Task, approvals: tuple[str, ...] = ()) -> Reply:
    said = tasks.answer_of(task) if task.status.state == tasks.COMPLETED else task.status.message
    made = map(tasks.readable, task.artifacts)
    artifacts = [(each.name, parts.text_of(each), parts.data_of(each)) for each in made]
    state = tasks.state_name(task.status.state)
    return Reply(state, parts.text_of(said), parts.data_of(said), approvals, artifacts)


def case_of(task: Task, me: Principal, id: str) -> Case:
    """A case that would make the task happen again. One that crashed need only complete."""
    reply = reply_of(task)
    if task.status.state not in tasks.ENDED:
        raise Invalid(f"task {task.id} is {reply.state}; save it once it has ended")
    request, *later = task.history
    answers, approvers, approving = [], [], False
    for message in later:
        if message.role == Role.ROLE_AGENT:
            approval = parts.named_part(message, "approval", Approval)
            approving = approval is not None
            approvers += [approval.approver] if approval else []
        elif not approving:
            answers.append(parts.text_of(message))
    refused, completed = reply.state == "REJECTED", reply.state == "COMPLETED"
    step = Step(
        text=parts.text_of(request),
        skill=parts.to_json(request.metadata).get(SKILL_ID),
        input=parts.input_of(request),
        files=tuple(parts.files_of(request)),
        answers=tuple(answers),
        # A task that was refused straight after asking for approval did not get it.
        approve=tuple(dict.fromkeys(approvers))[:-1] if refused and approving else True,
        succeeds=not refused,
        returns=reply.data if completed and isinstance(reply.data, dict) else None,
    )
    return Case(id=id, user=me.subject, roles=me.roles, steps=(step,))
