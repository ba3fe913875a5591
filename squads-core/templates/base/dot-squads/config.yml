version: 1

# Each value shown is the default. SQUADS_<KEY> in the environment beats this file.
# provider: anthropic
# agent_timeout_minutes: 15

# The most to spend, in dollars: in one run or cycle, and in one UTC day.
# cost_ceiling: 5
# daily_budget_usd: 25
