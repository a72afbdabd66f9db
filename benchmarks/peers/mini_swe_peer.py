# /// script
# requires-python = ">=3.11"
# dependencies = ["mini-swe-agent==2.4.6"]
# ///
"""mini-swe-agent with its own prompts, saving its trajectory after each step."""

import os
import sys
from pathlib import Path

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

stock = get_config_from_spec("mini.yaml")["agent"]
agent = DefaultAgent(
    LitellmModel(
        model_name="openai/gpt-4o",
        cost_tracking="ignore_errors",
        model_kwargs={"api_base": os.environ["OPENAI_BASE_URL"]},
    ),
    LocalEnvironment(),
    system_template=stock["system_template"],
    instance_template=stock["instance_template"],
    output_path=Path("../state.json"),
    cost_limit=0,
)
agent.run(sys.argv[1])
