"""How the policy decides the calls of other agents."""

from bot.policy import CallersTool, Situation, decide

POLICY = """\
roles: {admin: [111], member: [222]}
agents:
  ci: {for: 111}
  Coder: {for: "222", tools: [pay, "bal*"], wait: 2s}
tools:
  ci__deploy: {irreversible: true}
  coder__*: {action: deny}
  pay:
    rules:
      - {agents: [coder], action: deny}
"""


def test_an_agent_has_its_persons_roles_and_nobody_elses(check):
    policy = check(POLICY)
    assert policy.roles_for(111) == {"admin"} < policy.roles_for(111, "ci")
    assert not policy.roles_for(222, "ci") and not policy.roles_for(111, "gone")


def test_an_agent_is_lent_only_what_its_entry_names(check):
    policy = check(POLICY)
    assert policy.lends("coder", "Pay") and policy.lends("coder", "balance")
    assert not any(policy.lends(*pair) for pair in [("coder", "mail"), ("ci", "pay"), ("", "pay")])


def test_a_rule_for_an_agent_leaves_the_assistant_alone(check, registry):
    policy = check(POLICY)

    def action(agent):
        situation = Situation(policy.roles_for(222, agent))
        return decide(policy, registry.known["pay"], {}, situation).action

    assert (action("coder"), action("")) == ("deny", "ask")


def test_an_entry_decides_a_tool_that_the_agent_runs(check):
    policy = check(POLICY)
    decision = decide(policy, CallersTool("ci__deploy"), {}, Situation(policy.roles_for(111, "ci")))
    assert (decision.action, decision.why) == ("ask", "irreversible")
