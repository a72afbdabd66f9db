# /// script
# requires-python = ">=3.11"
# dependencies = ["langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.2.0", "langchain-openai==1.8.11"]
# ///
"""LangGraph at its leanest while still durable: SQLite checkpoints that store only what each step adds."""

import sqlite3
import subprocess
import sys
from typing import Annotated, TypedDict

from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


def bash(command: str) -> str:
    return subprocess.check_output(["bash", "-c", command], text=True)


def extend(history, writes):
    return [*history, *(message for write in writes for message in write)]


class History(TypedDict):
    messages: Annotated[list, DeltaChannel(extend)]


def think(history):
    return {"messages": [chat.invoke(history["messages"])]}


shell = StructuredTool.from_function(bash, description="Runs a command.")
chat = ChatOpenAI(model="gpt-4o", streaming=True).bind_tools([shell])
flow = StateGraph(History).add_node(think).add_node("tools", ToolNode([shell])).set_entry_point("think")
flow.add_conditional_edges("think", tools_condition).add_edge("tools", "think")
checkpoints = SqliteSaver(sqlite3.connect("../state.db", check_same_thread=False))
options = {"recursion_limit": 100_000, "configurable": {"thread_id": "benchmark"}}
flow.compile(checkpoints).invoke({"messages": [("user", sys.argv[1])]}, options, durability="sync")
