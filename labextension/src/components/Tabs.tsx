interface Props {
  names: string[];
  chosen?: string;
  onChoose(name: string): void;
}

export function Tabs({ names, chosen = "", onChoose }: Props) {
  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step) return;
    const index = (names.indexOf(chosen) + step + names.length) % names.length;
    onChoose(names[index] ?? "");
    ((event.currentTarget as HTMLElement).children[index] as HTMLElement).focus();
  }

  return (
    <div role="tablist" onKeyDown={onKeyDown}>
      {names.map((name) => (
        <button
          key={name}
          type="button"
          role="tab"
          aria-selected={name === chosen}
          tabIndex={name === chosen ? 0 : -1}
          onClick={() => onChoose(name)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}
