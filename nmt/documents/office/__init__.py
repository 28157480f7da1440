"""What Word's and Excel's formats share: a zip archive of XML parts, and text in formatted runs."""
