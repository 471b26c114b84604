import os

# That suite needs data that the project does not ship.
collect_ignore = [] if os.environ.get("RETAIL_CASES") else ["test_retail_cases.py"]
