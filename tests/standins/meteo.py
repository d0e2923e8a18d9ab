"""Open-Meteo's geocoder and forecast. Like the real one, it knows names by language."""

from datetime import date, timedelta

from aiohttp import web

KEYS = ("name", "admin1", "country", "latitude", "longitude", "timezone")
PLACES = {
    "en": [
        ("Paris", None, "France", 48.9, 2.3, "Europe/Paris"),
        ("Paris", "Texas", None, 33.7, -95.6, "America/Chicago"),
        ("Munich", "Bavaria", "Germany", 48.14, 11.58, "Europe/Berlin"),
        ("Portland", "Oregon", "United States", 45.52, -122.68, "America/Los_Angeles"),
        ("Portland", "Maine", "United States", 43.66, -70.26, "America/New_York"),
        ("Newtown", None, None, 1.0, 1.0, "Not/Yet_A_Zone"),
    ],
    "de": [("München", "Bayern", "Deutschland", 48.14, 11.58, "Europe/Berlin")],
    "ru": [("Москва", "Москва", "Россия", 55.75, 37.62, "Europe/Moscow")],
}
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
FIRST_DAY = date(2027, 1, 4)


class Meteo:
    def __init__(self):
        self.values, self.queries = dict(VALUES), []
        self.failure = None  # the arguments of a response
        self.held = None  # an event that each answer waits for

    def routes(self):
        return [web.get("/meteo/search", self._search), web.get("/meteo/forecast", self._forecast)]

    @staticmethod
    def settings(url):
        return {
            "SIGNOFF_GEOCODING_URL": f"{url}/meteo/search",
            "SIGNOFF_WEATHER_URL": f"{url}/meteo/forecast",
        }

    async def _answer(self, request, body):
        self.queries.append(dict(request.query))
        if self.held:
            await self.held.wait()
        return web.Response(**self.failure) if self.failure else web.json_response(body)

    async def _search(self, request):
        results = [
            {key: value for key, value in zip(KEYS, place, strict=True) if value}
            for place in PLACES.get(request.query.get("language", "en"), [])
            if place[0].lower() == request.query["name"].lower()
        ]
        return await self._answer(request, {"results": results} if results else {})

    async def _forecast(self, request):
        query, body = request.query, {"timezone": "GMT"}
        if query.get("timezone") == "auto":
            east = float(query["longitude"])
            body["timezone"] = min(PLACES["en"], key=lambda place: abs(place[4] - east))[5]
        days = range(int(query.get("forecast_days", 7)))
        for part in {"current", "daily"} & set(query):
            asked = {key: self.values[key] for key in query[part].split(",")}
            body[f"{part}_units"] = {key: unit for key, (_, unit) in asked.items()}
            body[part] = {key: value for key, (value, _) in asked.items()}
        if "daily" in body:
            body["daily"] = {key: [value for _ in days] for key, value in body["daily"].items()}
            body["daily"]["time"] = [str(FIRST_DAY + timedelta(day)) for day in days]
        return await self._answer(request, body)
