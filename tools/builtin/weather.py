"""The weather from Open-Meteo, which needs no key."""

from typing import Annotated, Any, Literal

import httpx
import socksio
from pydantic import Field

from tools import Context, ToolError, proxies, tool

# The highest WMO weather code of each kind.
SKIES = {
    1: "clear",
    2: "partly cloudy",
    3: "overcast",
    48: "fog",
    57: "drizzle",
    67: "rain",
    77: "snow",
    82: "rain showers",
    86: "snow showers",
    99: "thunderstorm",
}
IMPERIAL = {
    "temperature_unit": "fahrenheit",
    "wind_speed_unit": "mph",
    "precipitation_unit": "inch",
}
NOW = {"temperature_2m": "temperature", "precipitation": "precipitation", "wind_speed_10m": "wind"}
TODAY = {
    "temperature_2m_min": "low",
    "temperature_2m_max": "high",
    "precipitation_sum": "precipitation",
    "precipitation_probability_max": "chance_of_rain",
}


async def get(client: httpx.AsyncClient, url: str, **query: Any) -> Any:
    try:
        return (await client.get(url, params=query)).raise_for_status().json()
    except (httpx.HTTPError, socksio.SOCKSError, ValueError) as error:
        problem = f"The weather service failed ({type(error).__name__})."
        raise ToolError(problem + proxies.note_on(url)) from None


def sky(code: int | None) -> str:
    return next((name for top, name in SKIES.items() if code in range(top + 1)), "unknown")


def reading(value: float | None, unit: str) -> str:
    return "unknown" if value is None else f"{value} {unit}"


@tool(read_only=True)
async def get_weather(
    context: Context,
    city: Annotated[str, Field(max_length=100)],
    units: Literal["metric", "imperial"] = "metric",
) -> dict[str, Any]:
    """Tell a city's weather now, and today's range and chance of rain. Not for later days.

    Args:
        city: In English, such as Paris or Paris, Texas.
    """
    name, _, region = (part.strip().lower() for part in city.partition(","))
    async with httpx.AsyncClient(timeout=15) as client:
        places = (await get(client, context.settings.geocoding_url, name=name)).get("results")
        if not places:
            raise ToolError(f"No city is called {city!r}. Try its English name.")
        keys = ("admin1", "country", "country_code")
        in_region = (p for p in places if region in [p.get(key, "").lower() for key in keys])
        place = next(in_region, places[0])
        forecast = await get(
            client,
            context.settings.weather_url,
            latitude=place["latitude"],
            longitude=place["longitude"],
            current=",".join([*NOW, "weather_code"]),
            daily=",".join(TODAY),
            timezone="auto",
            forecast_days=1,
            **(IMPERIAL if units == "imperial" else {}),
        )
    now, today = forecast["current"], forecast["daily"]
    unit = forecast["current_units"] | forecast["daily_units"]
    return {
        "place": ", ".join(place[key] for key in ("name", "admin1", "country") if key in place),
        "sky": sky(now["weather_code"]),
        "now": {label: reading(now[key], unit[key]) for key, label in NOW.items()},
        "today": {label: reading(today[key][0], unit[key]) for key, label in TODAY.items()},
    }
