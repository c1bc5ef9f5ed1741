"""The chat formats that a model's maker publishes as code, and not as a Jinja template."""

from tokenry_chat._makers.harmony import HarmonyFormat
from tokenry_chat._makers.mistral import MistralFormat

FORMATS = [MistralFormat, HarmonyFormat]
