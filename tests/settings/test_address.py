"""Which addresses a browser can rely on."""

import pytest

from ringback_runtime.settings.address import has_lasting_address
from ringback_runtime.settings.schema import Settings


@pytest.mark.parametrize(
    ("values", "lasts"),
    [
        ({}, True),
        ({"tunnel": "tailscale"}, True),
        ({"tunnel": "ngrok", "public_url": "https://calm-otter.ngrok-free.dev"}, True),
        ({"public_url": "https://ringback.example.com"}, True),
        ({"public_url": "https://nottrycloudflare.com"}, True),
        ({"tunnel": "cloudflared", "deployment": "main"}, True),
        ({"tunnel": "cloudflared"}, False),
        ({"public_url": "https://Calm-Otter.trycloudflare.com"}, False),
        ({"public_url": "https://0a1b2c.lhr.life:443"}, False),
    ],
)
def test_an_address_lasts_unless_its_tunnel_takes_a_new_name_each_time(values, lasts):
    assert has_lasting_address(Settings.model_validate(values)) is lasts
