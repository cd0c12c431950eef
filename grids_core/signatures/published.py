"""The figures in the text of Villalba, Joshi, Żelasko and Dehak (2021), by task and metric."""

PUBLISHED = {
    ("verifier", "eer"): "1.94 %",
    ("algorithm", "accuracy"): "90.2 %",
    ("algorithm-on-verifier", "accuracy"): "84.6 %",
    ("threat", "accuracy"): "90.7 %",
    ("threat-on-verifier", "accuracy"): "86 %",
    ("algorithm-on-recogniser", "accuracy"): "5 %",
    ("algorithm-on-recogniser-plda", "accuracy"): "50 %",
    ("algorithm-on-recogniser-plda-without-benign", "accuracy"): "60 %",
    ("snr-on-recogniser", "within_10_db"): "over 88 %",
    **{(f"verify-{task}", "eer_known"): "8–12 %" for task in ("algorithm", "threat", "snr")},
    **{(f"verify-{task}", "eer_unknown"): "36–44 %" for task in ("algorithm", "snr")},
    ("verify-threat", "eer_unknown"): "36 %",
    ("novelty", "eer_with_benign"): "37.3 %",
    ("novelty", "eer_without_benign"): "19 %",
}
