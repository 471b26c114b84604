# The public Python names by module, each with its public members.
# `()` marks a class that users make, so that its parameters are public too.
trunkline:
  Agent(): [name, skill]
  Call: [artifact, ask, assume, carry, context, contract, delegate, fan_out, files, granted, handoff, history, memory, model, packet, principal, progress, release, require_approval, route, spending, text, tool, unsure]
  Carried:
  Principal(): [chain, client, direct, id, in_person, kind, machine, of_client, roles, subject, via]
  File(): [content, media_type, name, read, url]
  Guard():
  Tools(): [mount, tool]
  ToolUse: [key, principal, resource]
  Settings: [data, gateway, name]
  Location: [folder]
  Database: [open, run]
  AsJson():
  Branch(): [context_keys, contract, input, skill]
  Contract(): [boundaries, goal, output_schema, read_only, seconds, sources, tools]
  Result(): [data, error, provenance, status, task_id, text, uncertainty]
  Provenance(): [agent, error, skill, sources, status, task, tool_calls, tools, uncertainty, version]
  Gathered: [missing, results]
  Packet(): [actions, ask, facts, goal, questions]
  Effect(): [compensates, input, skill]
  Grant: [deciders, terms, token]
  Terms: [action, effects, input]
  Granted: [approval_id, approvers, deciders, effects, position]
  Memories: [all, delete, get, put]
  Memory: [author, expires, key, kind, namespace, source, task, value, version]
  Prompter: [__call__, choose, complete]
  Usage: [cost, tokens]
  named_choice:
  read_rows:
  Row: [cells, place]
  explain:
  TrunklineError():
  Refused:
  NotFound:
  Invalid:
  Denied:
  Conflict:
  OverBudget:
  Unavailable:
  TimedOut:
  Breach:
  Failed:
trunkline.words:
  pick:
  settled:
  Wishes(): [absent, names_any, subject, wanted, wishes]
  Wish(): [among, count, other_name, says_what_for, told_apart, wanted]
  mentions:
  stems:
  described:
  Description: [ask_for, asked, fits, refused, unknown]
  outright:
  positions_in:
  sides:
  SPARED:
  plain:
  readable:
  has_second_thoughts:
  adds:
  narrows:
  restated:
  Corrected():
  us_address_in:
  has_street:
trunkline.flows:
  step:
  section:
  saga:
  answer:
  agent_loop:
  branch:
  by_difficulty:
  parallel:
  merge:
  guarded:
  vote:
  orchestrate:
  refine:
  plan_and_execute:
  group_chat:
  Chain(): [gated, then]
  Work:
  Action: [agent, description, name, step, tool]
  Looped: [output, proposal, rounds, seen, stop, text, tokens]
  Proposal: [action, carry_out, input]
  Joined: [missing, results]
  Tally: [agreement, ballots, choice, objection]
  Assignment(): [covers, goal]
  Score(): [feedback, value]
  Attempt: [draft, score]
  Refined: [accepted, attempts, best, record, stop]
  Plan: [done, reasons, stop, todo]
  Revision(): [reason, steps]
  Discussion: [remarks, stop]
  Remark: [speaker, text]
trunkline.models:
  Model: [name]
  Served():
  Scripted(): [prompts]
  Recorded():
  Endpoint():
  Price(): [cache_write, cache_write_1h, cached, input, output, reasoning]
  Prompt(): [instructions, max_tokens, messages, output_schema, temperature, text, tools]
  Message(): [calls, role, text, thoughts]
  ToolSpec(): [description, name, parameters]
  ToolCall(): [arguments, id, name, signature]
  Completion(): [cache_written_tokens, cached_tokens, calls, cost, cut_short, ended_by, input_tokens, message, model, output_tokens, reasoning_tokens, scripted, text, thoughts, tokens]
trunkline.routing:
  Classifier(): [rank, split]
  Target(): [description, effect, examples, skill]
  load_encoder:
  Encoder:
  Ranking: [candidates, sure]
  Candidate: [confidence, skill]
  Part: [ranking, text]
trunkline.evals:
  Case(): [expect, facts, id, roles, steps, tags, then, user]
  Step(): [answers, approve, contains, context, files, input, returns, skill, succeeds, text]
  Reply: [approvals, artifacts, data, state, text]
  Ask: [__call__]
trunkline.testing:
  offline:
  OfflineAgent: [call, delegated, script]
  Reply: [answer, approve, data, deny, error, status, steps, text]
trunkline_caller:
  Fleet(): [agent_url, anthropic, anthropic_url, auth, broker, headers, key, mcp_url, middleware, openai, openai_url, url]
  current_parent:
  serving:
  NoParent:
