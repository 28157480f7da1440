"""What is kept on disk: configurations, weights as arrays, the folders of models and runs, and claims on outputs."""
