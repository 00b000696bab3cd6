"""The entry point: `streamlit run app/main.py`, or `sweepscope view`."""

from app.navigation import run

run()
