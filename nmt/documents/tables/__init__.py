"""What CSV and Excel files share: choosing the columns, and translating a cell."""
