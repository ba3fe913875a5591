"""A support agent behind FastAPI. With OPENAI_API_KEY set: `uvicorn support:app`."""

from typing import Annotated

from fastapi import Body, FastAPI, Header, HTTPException
from pydantic import BaseModel

import squads

ORDERS = {("42", "A7"): "shipped on Monday"}


class Ticket(BaseModel):
    reply: str
    needs_human: bool


async def lookup_order(number: str, context: squads.ToolContext) -> str:
    """Says where one of this customer's orders is."""
    if status := ORDERS.get((context.memory or "", number)):
        return status
    raise squads.ToolError("this customer has no such order")


helper = squads.Agent("shop/helper", "You help shoppers.", model="gpt-5.5", tools=[lookup_order])
ws = squads.Workspace("state", agents=[helper])
app = FastAPI()
chats: dict[str, list[squads.Message]] = {}


# The header stands in for your login, and `chats` for your database.
@app.post("/chat")
async def chat(text: Annotated[str, Body(embed=True, pattern=r"\S")], customer: Annotated[str, Header()]) -> Ticket:
    run = await ws.run_async("shop/helper", task=text, output_type=Ticket, memory=customer, history=chats.get(customer))
    if run.value is None:
        raise HTTPException(503, "Please try again later.")
    chats[customer] = run.messages
    return run.value
