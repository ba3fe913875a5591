"""Labels 500 reviews for at most $2. Kill it and start it again, and it goes on. It needs OPENAI_API_KEY."""

from collections import Counter
from typing import Literal

from pydantic import BaseModel

import squads


class Label(BaseModel):
    mood: Literal["glad", "angry"]


reviews = [f"Order {number} came {'late' if number % 5 else 'early'}." for number in range(500)]

labeller = squads.Agent("shop/labeller", "You say what mood a review is in.", model="gpt-5.4-mini")
ws = squads.Workspace("state", agents=[labeller])
rows = ws.map("shop/labeller", reviews, output_type=Label, id="reviews", concurrency=16, budget="2usd")
print(rows.status, Counter(row.value.mood if row.value else row.status for row in rows))
