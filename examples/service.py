"""A web service that answers each record, or list of records, with its predictive distribution.

    pacsquared fit examples/penguins-train.csv --target body_mass_g --out mass.p2
    flask --app 'examples.service:create_app("mass.p2")' run
    curl localhost:5000/predict --json '{"species": "Adelie", "island": "Dream", "sex": "male",
        "bill_length_mm": 39.5, "bill_depth_mm": 18.6, "flipper_length_mm": 190, "year": 2008}'

In production, give the same application to a WSGI server such as gunicorn.
"""

from flask import Flask, abort, request
from werkzeug.exceptions import HTTPException

from pacsquared import InputError
from pacsquared.sklearn import PAC2Regressor


def create_app(path):
    model = PAC2Regressor.load(path)  # All threads share it.
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 2**20

    @app.post("/predict")
    def predict():
        sent = request.get_json()
        records = sent if isinstance(sent, list) else [sent]
        if not all(isinstance(record, dict) for record in records):
            abort(400, "send a JSON object of the model's columns, or a list of them")
        answers = model.predict_distribution(sent).to_json(level=0.9)
        return answers if isinstance(sent, list) or len(answers) > 1 else answers[0]

    @app.errorhandler(InputError)
    def bad_record(error):
        return {"error": str(error)}, 422

    @app.errorhandler(HTTPException)
    def bad_request(error):
        return {"error": error.description}, error.code

    return app
