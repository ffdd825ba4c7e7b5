"""Holds Ringback's rules and stored state. Nothing here knows which host it runs on."""

import os

from pydantic import BaseModel

# Someone waits through each start, and a process uses few of the models that it imports.
os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
BaseModel.model_config["defer_build"] = True
