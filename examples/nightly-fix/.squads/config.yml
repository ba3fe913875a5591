version: 1
cost_ceiling: 4.5
daily_budget_usd: 4.5
