data:
  # Training rows: a file, or a folder with one file a provider.
  train: "data/train"
  # Validation rows. If unset or an empty folder, they are split off.
  valid: "data/valid.csv"
  # Test rows. They are split off when the validation rows are.
  test: "data/test.csv"
  # The column to predict. An audit of model.uri or audit.decision needs none.
  target: "income"
  # The column of row ids. Never an input.
  id: "id"
  # The column that names each row's provider. Never an input.
  provider: null
  # The column of each training row's weight in a fit. Never an input.
  weight: null
  # Rows that agree in this column stay in one split. Never an input.
  split_by: null
  # A column of dates or numbers. The latest rows are split off.
  time: null
  # Columns withheld from the model, and kept for audits and payouts.
  exclude: []
  # Inputs to keep even if they look like ids or give the target away.
  keep: []
  # Columns of text or of image paths, each with the pretrained model that embeds it, as column:
  # model. A model is a name on the Hugging Face hub, or a folder.
  embed: {}
  # Where the images that a table names are, if not in the table's folder.
  image_folder: null
  # auto: text, or up to 20 distinct whole numbers, are classes.
  task: "auto"
  # Make two classes of a numeric target: 1 above this number, else 0.
  target_above: null
  # Labels to rename or merge, as old: new.
  labels: {}
  # Column names for files with no header.
  columns: null
  # Columns whose type is not to be inferred: number, date or text.
  types: {}
  # Further spellings of a missing value, as -999.
  missing: []
  # The field separator. Found when unset.
  separator: null
  # The decimal mark, where a number such as 1,234 could be read both ways.
  decimal: null
  # How to read dates such as 01/02/2024 where a file does not show it.
  date_order: null
  # true: double quotes enclose fields. false: they are plain text.
  quotes: null
  # The text encoding, if not UTF-8, UTF-16, UTF-32 or Windows-1252.
  encoding: null
  # The Excel sheet, where more than one holds the target column.
  sheet: null

model:
  # A preset (logistic, ridge, naive_bayes, knn, tree, forest, boosting, svm, mlp, xgboost,
  # lightgbm, catboost), or the import path of an estimator or of a function that returns one.
  # Unset: logistic for classes, ridge for numbers.
  name: null
  # The estimator's own parameters, or the function's.
  params: {}
  # A fitted model to audit instead of training one: a saved model's file, or an MLflow URI or
  # folder. Loading a pickle or an MLflow model can run its author's code. Needs valuation.methods
  # to be [].
  uri: null
  # If the model at model.uri does not name its columns: the data's columns that it takes, in its
  # order.
  columns: null

valuation:
  # Any of auto, tmc, pooled, gradient, exact, loo, knn, beta and banzhaf. [] turns valuation off.
  methods: ["tmc", "gradient"]
  # A scikit-learn scorer name. Unset: roc_auc for classes, r2 for numbers.
  metric: null
  # Stop when the standard errors are this share of the values' size. 0 runs until max_fits.
  precision: 0.1
  # Decides the split, the model and the draws.
  seed: 0
  # rows, summed by provider; or providers, each valued as a whole.
  players: "rows"
  # random (unbiased), tolerance (the paper's rule, biased) or none.
  truncation: "random"
  # How near the full score ends a permutation, under tolerance.
  tolerance: 0.01
  # The weights of the beta method; [1, 1] is Shapley.
  beta: [4, 1]
  # The step size of the gradient method. Unset: searched for.
  learning_rate: null
  # Stop after this many fits. Unset: under ten minutes' worth for pooled, and otherwise a cap
  # that grows with the rows.
  max_fits: null
  # Stop each method after this long. The result then depends on the clock.
  max_seconds: null

audit:
  # Explain the model's decisions.
  enabled: true
  # Columns whose use is restricted.
  protected: ["sex", "race"]
  # What the model is for. Exceptions name a purpose.
  purpose: ""
  # The outcome a person wants: a class, or high or low for regression.
  favourable: ">50K"
  # A column of logged decisions to take the rates from. Never an input.
  decision: null
  # The label that merits the favourable decision. Unset: audit.favourable.
  good_label: null
  # Decide at this probability of it, or at this predicted number.
  threshold: null
  # A column is used if it changes this share of decisions.
  influence_threshold: 0.01
  # Columns reveal a group if they explain this much of it.
  association_threshold: 0.1
  # Allowed uses, each with a purpose, inputs and a reason.
  exceptions: []
  # Exit with status 3 if the policy is violated.
  enforce: false
  # Exit with status 3 if a group's rate is clearly under this times another's.
  min_ratio: null
  # Smaller groups are too small to judge.
  min_group: 30
  # Where to cut a numeric protected column, such as {age: [40]}.
  bands: {}
  # How many people the report explains, or their row ids.
  explain: 5
  # How a reason names a column, such as {debt: Amount owed}.
  wording: {}
  # Limit on the work for reasons.csv, in estimated seconds; 0 for no file.
  reasons_seconds: null
  # The largest standard error of an influence.
  precision: 0.01
  # Search for a less discriminatory model.
  repair: false
  # Trace a gap to training rows, such as {protected: sex, group: Female}.
  gap: null

payout:
  # The amount to split among the providers. Null turns payouts off.
  budget: 10000
  # Shown beside amounts, such as EUR.
  currency: "USD"
  # Digits of the currency's minor unit: 2 for cents, 0 for yen.
  decimals: 2
  # Sample until each share is known to within this part of the budget, at 95%.
  tolerance: 0.01
  # A column of times or numbers. A row that several providers hold is paid to the first to deliver
  # it; without this column they share it.
  delivered: null
  # Also screen for copies with slight noise on their numbers.
  near_copies: true
  # Also screen for rows that were generated or relabelled to earn more.
  invented: true
  # Providers that the screen of invented rows spares.
  trusted: []
  # Also estimate how far other validation rows would move each amount.
  redraws: true
  # Pay only for this period's deliveries, such as 2026-02, and keep a ledger.
  period: null
  # A provider that is owed less is paid in a later period.
  minimum: null
  # Whose budget this is, where buyers share a ledger.
  buyer: null
  # The ledger's folder. Unset: ledger/ in the output folder.
  ledger: null
  # Work the period out, but do not enter it in the ledger.
  draft: false

cleaning:
  # Rank suspect labels, draw the curves and write a cleaned copy.
  enabled: true
  # A table of verdicts on training rows: right, replace or drop.
  review: null
  # The largest share of rows that the cleaned copy may drop.
  max_share: 0.4
  # Steps on each removal and addition curve. Unset: 10, or fewer for slow fits.
  curve_steps: null
  # A file of rows that could be added, to choose the most helpful from.
  candidates: null
  # How many of the candidates to choose. Unset: a fifth.
  n_candidates: null

compute:
  # Local worker processes. Unset: one a core, and at most 8.
  workers: null
  # An existing Dask cluster to use instead: tcp://HOST:PORT, or tls://.
  scheduler: null

output:
  # Where the results go.
  folder: "reports"
  # Where shards, finished stages and the MLflow and Prefect databases are kept. Unset: .dataworth
  # inside output.folder.
  store: ".dataworth"
  # Beyond this size, the shards and stages unused for longest go.
  store_megabytes: 1000

tracking:
  # Log each run to MLflow.
  enabled: true
  # The MLflow experiment's name.
  experiment: "dataworth"
  # Also send MLFLOW_TRACKING_URI the report, the tables and the models, which hold cells of the
  # data.
  share_data: false
  # Send it each provider's name and figures, even without share_data.
  share_providers: false

schedule:
  # When `dataworth serve` looks for changes, in UTC.
  cron: null
  # Seconds between looks, instead of cron. With neither: an hour.
  interval: null
  # A data file is read only once it has been left alone for this long.
  settle_seconds: 10

source:
  # A SQL query or a URL from which each tick fetches data.train.
  train: null
  # The same for data.valid.
  valid: null
  # The same for data.test.
  test: null
  # A source that does not answer within this time is unreachable.
  answer_seconds: 20
  # A query or a download that takes longer than this fails.
  max_seconds: 3600

alerts:
  # Prefect's notification blocks, each as TYPE/NAME, to tell of failed runs, failed gates and
  # providers that get worse.
  blocks: []
  # Let a message name providers, although their names are data.
  name_providers: false
