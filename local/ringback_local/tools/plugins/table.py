"""Lists the plugins, and provides each one's source, settings schema and extra data."""

from datetime import datetime
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from ringback_local.machine.installation import Installation
from ringback_local.tools.plugins import schema
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.toml_files import problem_in
from ringback_runtime.tasks.spend import spent_since

PLUGINS: dict[str, type[schema.Common]] = {
    "send_to_slack": schema.Slack,
    "check_email": schema.Email,
    "check_billing": schema.Billing,
    "cluster_stats": schema.Cluster,
}


def source_of(name: str) -> str:
    """Returns the Python source of the plugin called `name`."""
    return (files(__package__) / f"{name}.py").read_text("utf-8")


def checked(name: str, settings: dict[str, Any], where: str) -> schema.Common:
    """Validates a plugin's settings and returns them. `where` names their source in an error."""
    try:
        return PLUGINS[name].model_validate(settings)
    except ValidationError as error:
        raise RingbackError(f"{where}: {problem_in(error, PLUGINS[name])}") from None


def supplies_for(name: str, installation: Installation) -> dict[str, Any]:
    """Returns the extra settings that Ringback passes to a plugin: spend data for billing.

    A tool's process has no store and none of Ringback's settings, so it cannot look them up.
    """
    if name != "check_billing":
        return {}
    today = datetime.now().astimezone().date()
    rows = spent_since(installation.context().read(), today.replace(day=1))
    own = installation.home.settings()  # In a deployment, others can write to the store's.
    twilio = own.twilio_auth_token and {
        "twilio_account_sid": own.twilio_account_sid,
        "twilio_auth_token": own.twilio_auth_token.get_secret_value(),
        "twilio_api_url": own.twilio_api_url,
    }
    aws = {key: value for key, value in installation.environment.items() if key.startswith("AWS_")}
    supplied = {
        "usd_today": sum(each.usd or 0 for each in rows if each.day == today),
        "usd_this_month": sum(each.usd or 0 for each in rows),
        "unpriced_tokens": sum(each.tokens for each in rows if each.usd is None),
        "twilio": twilio,
        "aws_variables": aws | ({"AWS_PROFILE": own.aws_profile} if own.aws_profile else {}),
        "aws_cache": installation.data_dir / "aws-cost",
    }
    return {"supplied": supplied}
