version: 1
cost_ceiling: 2
daily_budget_usd: 5
