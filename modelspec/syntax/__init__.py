"""Text to statements: the grammar's nodes, R's labels for them, and R's algebra of terms."""
