literals:
- name: naive
  value:
    scalar:
      primitive:
        datetime: '2030-06-01T12:00:00Z'
    metadata:
      flyte_nb: '{"v":1,"value":{"$datetime":["2030-06-01T12:00:00",null,0]}}'
- name: fit
  value:
    scalar:
      binary:
        value: g6lvcHRpbWlzZXKBpHJhdGXLP+AAAAAAAACnc3RhcnRlZLkyMDMwLTA2LTAxVDEyOjAwOjAwKzAyOjAwpWV4dHJhgqVzaGFwZZIEA7J7IiR0dXBsZSI6IFswLCAxXX2qMjAzMC0wMS0wMg==
        tag: msgpack
    metadata:
      flyte_nb: '{"v":1,"crc32":1147636891,"nodes":{"2":{"variant":"Sgd"},"6":{"value":{"$datetime":["2030-06-01T12:00:00","Europe/Oslo",0]}},"10":{"as":"tuple"},"13":{"value":{"$tuple":[0,1]}},"14":{"value":{"$date":"2030-01-02"}}}}'
- name: twin
  value:
    scalar:
      union:
        value:
          scalar:
            binary:
              value: gaRyYXRlyz+5mZmZmZma
              tag: msgpack
        type:
          simple: STRUCT
          metadata:
            type: object
            additionalProperties: false
            required:
            - rate
            title: Sgd
            properties:
              rate:
                type: number
          annotation:
            annotations:
              cache-key-metadata:
                serialization-format: msgpack
          structure:
            tag: Object-Dataclass-Transformer
- name: parquet
  value:
    scalar:
      structuredDataset:
        uri: /tmp/flyte-stored/raw/7fd3613813e24c7f9f5a465157f48b92
        metadata:
          structuredDatasetType:
            format: parquet
- name: csv
  value:
    scalar:
      structuredDataset:
        uri: /tmp/flyte-stored/raw/d3e4950268394ac5a8df46825573969f
        metadata:
          structuredDatasetType:
            format: csv
