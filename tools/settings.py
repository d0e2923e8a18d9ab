"""The settings that the built-in tools read. The bot's own settings extend these."""

from pydantic_settings import BaseSettings, SettingsConfigDict


class ToolSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SIGNOFF_", env_ignore_empty=True, extra="ignore", str_strip_whitespace=True
    )

    geocoding_url: str = "https://geocoding-api.open-meteo.com/v1/search"
    weather_url: str = "https://api.open-meteo.com/v1/forecast"
