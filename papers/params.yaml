# Each experiment runs on seeds 0 to seeds - 1, which draw its rows as well as its samples.
seeds: 8
# Processes. The results do not depend on it.
workers: 2
# A folder, absolute or from the repository's root, that holds the files that docs/papers.md lists.
# Unset, spam, mnist and arrests are not run.
public_data: null

stages:
  estimators:
    exact:
      title: Estimates against exact values
      code: shapley.exact
      options:
        sizes: [6, 8, 10, 12, 14]
        own_game_sizes: [5, 6, 7]
        valid_rows: 500
        precision: 0.03
    truncation:
      title: The bias of truncation, on income
      code: shapley.truncation
      data: income
      options:
        rows: 200
        valid_rows: 500
        budgets: [10000, 40000, 160000]
        reference_fits: 600000

  rankings:
    removal:
      title: Removing and acquiring rows by value, on income
      code: shapley.removal
      data: income
      options: {rows: 500, valid_rows: 1000, other_rows: 2000, precision: 0.15}
    groups:
      title: Values of groups, on income
      code: shapley.groups
      data: income
      options: {rows: 1000, valid_rows: 1000, test_rows: 2000, precision: 0.1}
    synthetic:
      title: Models that do and do not fit the truth
      code: shapley.synthetic
      options: {rows: 100, other_rows: 1000, columns: 5, precision: 0.15}

  quality:
    flipped_digits:
      title: "Flipped labels: convolutional network on digits"
      code: shapley.flipped
      data: digits
      options: {rows: 150, valid_rows: 200, flipped_share: 0.1, precision: 0.3}
    flipped_text:
      title: "Flipped labels: naive Bayes on generated text"
      code: shapley.flipped
      data: text
      options: &messages {rows: 500, valid_rows: 500, flipped_share: 0.2, precision: 0.15}
    flipped_income:
      title: "Flipped labels: logistic regression on income"
      code: shapley.flipped
      data: income
      options: {rows: 500, valid_rows: 1000, flipped_share: 0.1, precision: 0.15}
    noise:
      title: Value against noise, on digits
      code: shapley.noise
      data: digits
      options: {rows: 200, valid_rows: 500, levels: [0, 0.5, 1, 2, 4], precision: 0.25}

  income:
    average_income:
      title: Influence beside association, on income
      code: qii.average
      data: income
      options: &rates {rows: 3000, population: 2000, precision: 0.01}
    disparity_income:
      title: Influence on women's approvals, on income
      code: qii.disparity
      data: income
      options: *rates
    sets_income:
      title: Single inputs against sets, on income
      code: qii.sets
      data: income
      options: &sets {rows: 3000, population: 100, people: 40}
    samples_income:
      title: Error against samples, on income
      code: qii.samples
      data: income
      options: &samples {rows: 3000, population: 1000, people: 8, samples: [8, 32, 128, 512]}
    people:
      title: Personal explanations, on income
      code: qii.people
      data: income
      options: *rates

  spam:
    flipped_spam:
      title: "Flipped labels: naive Bayes on spam"
      code: shapley.flipped
      data: spam
      options: *messages

  mnist:
    flipped_images:
      title: "Flipped labels: logistic regression on embedded images"
      code: shapley.flipped
      data: mnist
      options: {rows: 500, valid_rows: 500, flipped_share: 0.1, precision: 0.25}

  arrests:
    average_arrests:
      title: Influence beside association, on arrests
      code: qii.average
      data: arrests
      options: *rates
    disparity_arrests:
      title: Influence on Black people's favourable decisions, on arrests
      code: qii.disparity
      data: arrests
      options: *rates
    sets_arrests:
      title: Single inputs against sets, on arrests
      code: qii.sets
      data: arrests
      options: *sets
    samples_arrests:
      title: Error against samples, on arrests
      code: qii.samples
      data: arrests
      options: *samples
