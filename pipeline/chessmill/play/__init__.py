"""Players (models, UCI engines and users' own classes), their searches, and games between them."""
