# /// script
# requires-python = ">=3.12"
# dependencies = ["openhands-sdk==1.58.2", "openhands-tools==1.58.2"]
# ///
"""The OpenHands SDK with its three standard tools, and its conversation kept on disk."""

import os
import sys
from pathlib import Path

from openhands import sdk
from openhands.tools import file_editor, task_tracker, terminal

standard = {
    terminal.TerminalTool: {"terminal_type": "subprocess"},
    file_editor.FileEditorTool: {},
    task_tracker.TaskTrackerTool: {},
}
agent = sdk.Agent(
    llm=sdk.LLM(model="openai/gpt-4o", api_key="unused", base_url=os.environ["OPENAI_BASE_URL"]),
    tools=[sdk.Tool(name=kind.name, params=params) for kind, params in standard.items()],
)
chat = sdk.Conversation(agent, workspace=Path.cwd(), visualizer=None, persistence_dir="../state")
chat.send_message(sys.argv[1])
chat.run()
