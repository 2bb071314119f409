"""What the comparison page and the openings report share: charts, their figures as files, and the page around them."""
