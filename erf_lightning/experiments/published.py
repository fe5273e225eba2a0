"""The paper's own figures, in percent, for its tasks 1, 2 and 3 (Shao et al., arXiv 2412.01525v3)."""

TASKS = ("task1", "task2", "task3")
# Tables 1, 2 and 8, by sampler and number of slices
ACCURACY = {
    ("full", 0): (99.12, 99.35, 92.47),
    ("css", 64): (98.89, 98.65, 91.88),
    ("css", 32): (98.13, 97.68, 90.03),
    ("css", 16): (97.26, 94.00, 85.60),
    ("css", 8): (96.57, 93.21, 82.55),
    ("css", 4): (94.90, 91.17, 78.64),
    ("activeft", 64): (98.75, 98.62, 90.68),
    ("activeft", 32): (98.00, 97.18, 84.73),
    ("activeft", 16): (96.94, 93.61, 78.95),
    ("activeft", 8): (96.13, 92.42, 74.61),
    ("activeft", 4): (94.07, 90.79, 70.72),
    ("si", 64): (98.78, 98.33, 87.24),
    ("si", 32): (97.99, 96.73, 83.63),
    ("si", 16): (96.99, 93.87, 76.71),
    ("si", 8): (95.96, 92.09, 67.34),
    ("si", 4): (93.86, 90.03, 64.41),
    ("sss", 64): (96.89, 95.23, 89.34),
    ("sss", 32): (95.38, 94.11, 76.36),
    ("coreset", 64): (97.38, 98.06, 88.91),
    ("ess", 64): (96.42, 94.29, 88.56),
    ("pi", 64): (90.36, 88.92, 84.59),
    ("li", 64): (78.52, 73.67, 68.81),
}
# Table 3, by uncertainty score, for CSS with 32 slices
RECALL_MIS = {
    ("css", 32, "huq"): (94.92, 91.59, 92.05),
    ("css", 32, "entropy"): (50.79, 67.74, 57.95),
    ("css", 32, "discrepancy"): (74.76, 77.18, 77.69),
    ("css", 32, "ensemble"): (73.73, 69.60, 67.56),
    ("css", 32, "mc-dropout"): (70.95, 78.65, 66.28),
}


def published(task: str, figures: tuple[float, ...] | None) -> float | None:
    return round(figures[TASKS.index(task)] / 100, 4) if figures and task in TASKS else None
