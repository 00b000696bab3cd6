"""InferenceX's API. It lists models by key, and answers for them only by the dashboard's names."""

from tests.stand_in.server import Answer, Service


class InferenceX(Service):
    def __init__(self):
        super().__init__()
        self.published, self.history, self.evals, self.reliability = {}, {}, [], []  # the first two by model key
        self.model_names = {
            "dsr1": "DeepSeek-R1-0528",
            "glm5": "GLM-5",
            "glm5.1": "GLM-5",
            "gptoss120b": "gpt-oss-120b",
        }
        self.routes |= {
            r"GET /api/openapi\.json": self._description,
            "GET /api/v1/availability": self._availability,
            "GET /api/v1/evaluations": lambda _: Answer(200, self.evals),
            "GET /api/v1/reliability": lambda _: Answer(200, self.reliability),
            "GET /api/v1/benchmarks(/history)?": self._benchmarks,
        }

    def _description(self, _):
        schema = {"type": "string", "enum": sorted(set(self.model_names.values()))}
        parameters = [{"name": "model", "in": "query", "schema": schema}, {"name": "date", "in": "query"}]
        return Answer(200, {"openapi": "3.1.0", "paths": {"/api/v1/benchmarks": {"get": {"parameters": parameters}}}})

    def _availability(self, _):
        fields = ("model", "isl", "osl", "hardware", "date")
        return Answer(200, [{key: row[key] for key in fields} for rows in self.published.values() for row in rows])

    def _benchmarks(self, request, history):
        query = request.query
        if not (keys := [key for key, name in self.model_names.items() if name == query.get("model")]):
            return Answer(400, {"error": "Unknown model"})
        if not history:
            return Answer(200, [row for key in keys for row in self.published.get(key, ())])
        lengths = (query.get("isl", "None"), query.get("osl", "None"))
        if "None" in lengths and query.get("benchmarkType") != "agentic_traces":
            return Answer(400, {"error": "model, isl, and osl are required"})
        past = [row for key in keys for row in self.history.get(key, ())]
        return Answer(200, [row for row in past if (str(row["isl"]), str(row["osl"])) == lengths])
