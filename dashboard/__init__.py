"""The Streamlit app. It shows what store and pipeline know, and passes decisions on to them."""
