import json
from types import SimpleNamespace

import pytest
from aiohttp import web

from tests.standins.servers import serve
from tools import ToolError
from tools.builtin.weather import get_weather

PLACES = [
    {"name": "Paris", "country": "France", "latitude": 48.9, "longitude": 2.3},
    {"name": "Paris", "admin1": "Texas", "latitude": 33.7, "longitude": -95.6},
]
VALUES = {
    "weather_code": (61, "wmo code"),
    "temperature_2m": (11.5, "°C"),
    "precipitation": (0.0, "mm"),
    "wind_speed_10m": (9, "km/h"),
    "temperature_2m_min": (7, "°C"),
    "temperature_2m_max": (13, "°C"),
    "precipitation_sum": (4.2, "mm"),
    "precipitation_probability_max": (80, "%"),
}


@pytest.fixture(autouse=True)
async def meteo(monkeypatch):
    """Open-Meteo on loopback. As autouse, it sets the addresses before `context` reads them."""
    meteo = SimpleNamespace(values=dict(VALUES), query=None, failure=None)

    async def search(request):
        return web.json_response({"results": PLACES} if request.query["name"] == "paris" else {})

    async def forecast(request):
        if meteo.failure:
            return web.Response(**meteo.failure)
        meteo.query, body = request.query, {}
        for part in ("current", "daily"):
            asked = {key: meteo.values[key] for key in request.query[part].split(",")}
            body[part] = {key: [v] if part == "daily" else v for key, (v, _) in asked.items()}
            body[f"{part}_units"] = {key: unit for key, (_, unit) in asked.items()}
        return web.json_response(body)

    async with serve(web.get("/search", search), web.get("/forecast", forecast)) as url:
        monkeypatch.setenv("SIGNOFF_GEOCODING_URL", f"{url}/search")
        monkeypatch.setenv("SIGNOFF_WEATHER_URL", f"{url}/forecast")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield meteo


@pytest.fixture
def context(meteo, context):
    assert "127.0.0.1" in context.settings.geocoding_url
    return context


async def test_it_tells_the_weather_now_and_todays_rain(call):
    assert json.loads(await call(get_weather, city="Paris")) == {
        "place": "Paris, France",
        "sky": "rain",
        "now": {"temperature": "11.5 °C", "precipitation": "0.0 mm", "wind": "9 km/h"},
        "today": {
            "low": "7 °C",
            "high": "13 °C",
            "precipitation": "4.2 mm",
            "chance_of_rain": "80 %",
        },
    }


async def test_the_region_and_the_units_reach_the_service(call, meteo):
    await call(get_weather, city="Paris, Texas", units="imperial")
    assert (meteo.query["latitude"], meteo.query["temperature_unit"]) == ("33.7", "fahrenheit")


@pytest.mark.parametrize("code", [None, 100, -1])
async def test_what_the_service_does_not_know_is_unknown(call, meteo, code):
    meteo.values |= {"weather_code": (code, ""), "precipitation_probability_max": (None, "%")}
    told = json.loads(await call(get_weather, city="Paris"))
    assert told["sky"] == told["today"]["chance_of_rain"] == "unknown"


async def test_an_unknown_city_is_explained(call):
    with pytest.raises(ToolError, match="No city is called 'Atlantis'"):
        await call(get_weather, city="Atlantis")


@pytest.mark.parametrize("failure", [{"status": 503}, {"text": "<html>"}])
async def test_a_failing_service_is_explained(call, meteo, failure):
    meteo.failure = failure
    with pytest.raises(ToolError, match="weather service failed"):
        await call(get_weather, city="Paris")
