"""The HTTP server. LibreTranslate's protocol, DeepL's protocol and a web page share one queue of batches."""
